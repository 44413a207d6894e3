//! Which keys are spread, and when.

use std::collections::BTreeMap;
use std::iter::repeat_n;
use std::time::Duration;

use carril_router::{Census, MAX_SPREAD_KEYS, Spreader, Window, key_hash};
use carril_wire::Offset;

use crate::source::Source;

/// Twelve lanes with a hot rate of 10, whose every change is made at once.
#[derive(Default)]
struct Rig {
    spreader: Spreader,
    widths: BTreeMap<u64, u16>,
}

fn census(keys: &[String]) -> Census {
    let (mut source, mut census) = (Source::default(), Census::default());
    keys.chunks(100).for_each(|batch| source.write(batch.iter().map(Some)));
    for slice in Census::slices(Offset(0)..source.end) {
        census.draw(slice.clone(), &source.read(&slice), |_, _| ());
    }
    census
}

impl Rig {
    fn ask(&mut self, census: &Census) -> Vec<(u64, u16)> {
        let (span, widths) = (Duration::from_secs(1), &self.widths);
        self.spreader.observe(&Window { span, census, hot_rate: 10, lanes: 12, widths })
    }

    fn second(&mut self, keys: &[String]) -> Vec<(u64, u16)> {
        let changes = self.ask(&census(keys));
        self.widths.extend(changes.iter().copied());
        self.widths.retain(|_, width| *width > 1);
        changes
    }

    /// One key's rate in each second. Returns each change, as the second and the new width.
    fn run(&mut self, rates: impl IntoIterator<Item = usize>) -> Vec<(u32, u16)> {
        let changes = (1..).zip(rates).filter_map(|(second, rate)| {
            Some((second, self.second(&vec!["hot".to_owned(); rate]).first()?.1))
        });
        changes.collect()
    }
}

#[test]
fn a_key_is_spread_after_three_seconds_above_the_hot_rate() {
    assert_eq!(Rig::default().run(repeat_n(85, 10)), [(3, 9)]);
    assert_eq!(Rig::default().run(repeat_n(11, 10)), [(3, 2)]);
    assert_eq!(Rig::default().run(repeat_n(500, 10)), [(3, 12)]);
}

#[test]
fn neither_bursts_nor_the_hot_rate_itself_spread_a_key() {
    assert_eq!(Rig::default().run([300, 300, 10].repeat(10)), []);
    assert_eq!(Rig::default().run(repeat_n(10, 30)), []);
}

#[test]
fn a_key_goes_home_after_a_minute_below_half() {
    let mut rig = Rig::default();
    rig.run(repeat_n(20, 3));
    assert_eq!(rig.run(repeat_n(4, 59).chain([5]).chain(repeat_n(0, 100))), [(120, 1)]);
    assert_eq!(rig.spreader.rate(key_hash(b"hot")), None);
}

#[test]
fn a_width_grows_soon_shrinks_late_and_ignores_a_wobble() {
    let mut rig = Rig::default();
    assert_eq!(rig.run(repeat_n(40, 3)), [(3, 4)]);
    assert_eq!(rig.run([43, 43, 43, 43, 21, 21, 21, 21].repeat(20)), []);
    assert_eq!(rig.run(repeat_n(80, 10)), [(3, 8)]);
    assert_eq!(rig.run(repeat_n(25, 200)), [(60, 3)]);
}

#[test]
fn a_change_that_was_not_made_is_asked_for_again_but_not_at_once() {
    let (mut rig, census) = (Rig::default(), census(&vec!["hot".to_owned(); 50]));
    let asked: Vec<_> = (1..=10).filter(|_| !rig.ask(&census).is_empty()).collect();
    assert_eq!(asked, [3, 6, 9]);
}

#[test]
fn only_the_hottest_keys_are_spread_when_there_are_too_many() {
    let keys: Vec<_> = (0..50).flat_map(|n| repeat_n(format!("key-{n}"), 11 + n)).collect();
    let mut rig = Rig::default();
    (0..10).for_each(|_| drop(rig.second(&keys)));
    assert_eq!(rig.widths.len(), MAX_SPREAD_KEYS);
    assert!((18..50).all(|n| rig.widths.contains_key(&key_hash(format!("key-{n}").as_bytes()))));
}

#[test]
fn a_sample_of_a_flood_finds_its_hot_key_and_no_other() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut key = |n| if rng.u8(..10) == 0 { "hot".to_owned() } else { format!("cold-{n}") };
    let census = census(&(0..100_000).map(&mut key).collect::<Vec<_>>());
    assert!((9000.0..11_000.0).contains(&census.records(key_hash(b"hot"))));
    let mut rig = Rig::default();
    let asked: Vec<_> = (0..3).flat_map(|_| rig.ask(&census)).collect();
    assert_eq!(asked, [(key_hash(b"hot"), 12)]);
}
