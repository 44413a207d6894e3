//! A follower's log comes to agree with its leader's, wherever the two have parted.

use carril_replication::Step;
use fastrand::Rng;

use crate::model::{Log, catch_up, exchange, lead};

/// Logs that leaders of successive epochs could have left: each extends a prefix of an earlier one.
fn histories(rng: &mut Rng) -> Vec<Log> {
    let mut logs = vec![Log::default()];
    for epoch in 0..8 {
        let mut log = rng.choice(&logs).unwrap().clone();
        log.epochs.truncate(rng.usize(log.epochs.len() / 2..=log.epochs.len()));
        log.epochs.extend(std::iter::repeat_n(epoch, rng.usize(..5)));
        logs.push(log);
    }
    logs
}

fn shared(a: &Log, b: &Log) -> usize {
    a.epochs.iter().zip(&b.epochs).take_while(|(a, b)| a == b).count()
}

fn pair(seed: u64) -> (Log, Log, Rng) {
    let mut rng = Rng::with_seed(seed);
    let logs = histories(&mut rng);
    let [leader, mut follower] = [(); 2].map(|()| rng.choice(&logs).unwrap().clone());
    follower.epochs.truncate(rng.usize(follower.epochs.len() / 2..=follower.epochs.len()));
    (leader, follower, rng)
}

#[test]
fn a_follower_ends_up_with_the_leaders_log_and_never_cuts_what_they_share() {
    for seed in 0..5000 {
        let (log, mut follower, _) = pair(seed);
        let (mut leader, mut kept) = (lead(&log, &[1, 2]), shared(&log, &follower));
        for _ in 0..100 {
            exchange(&mut leader, &log, 2, &mut follower);
            assert!(shared(&log, &follower) >= kept, "seed {seed}");
            kept = shared(&log, &follower);
            assert!(leader.advance(log.end()).0 as usize <= kept, "seed {seed}");
        }
        assert_eq!(follower, log, "seed {seed}");
        assert_eq!(leader.watermark(), log.end(), "seed {seed}");
    }
}

#[test]
fn logs_agree_from_their_starts_on_whatever_each_has_trimmed() {
    for seed in 0..5000 {
        let (mut log, mut follower, mut rng) = pair(seed);
        log.start = rng.usize(..=log.epochs.len());
        follower.start = rng.usize(..=follower.epochs.len());
        let mut leader = lead(&log, &[1, 2]);
        let appends = |step: &Step| matches!(step, Step::Append { .. });
        let steps = catch_up(&mut leader, &log, 2, &mut follower);
        assert!(steps.iter().filter(|step| !appends(step)).count() <= 10, "seed {seed}");
        assert_eq!(follower.epochs[log.start..], log.epochs[log.start..], "seed {seed}");
    }
}

#[test]
fn a_repeated_step_does_nothing() {
    for seed in 0..2000 {
        let (log, mut follower, _) = pair(seed);
        let mut leader = lead(&log, &[1, 2]);
        while let Some(step) = exchange(&mut leader, &log, 2, &mut follower) {
            let after = follower.clone();
            follower.obey(step, &log, 2);
            assert_eq!(follower, after, "seed {seed}");
        }
    }
}

#[test]
fn truncation_repeats_until_both_logs_agree() {
    let (log, mut follower) = (Log::of(&[0, 1, 3, 3]), Log::of(&[0, 0, 2, 4]));
    let steps = catch_up(&mut lead(&log, &[1, 2]), &log, 2, &mut follower);
    assert_eq!(steps.iter().filter(|step| matches!(step, Step::Truncate { .. })).count(), 3);
    assert_eq!(follower, log);
}
