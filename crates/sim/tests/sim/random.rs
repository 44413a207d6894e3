//! Runs in which the seed decides everything.

use std::collections::BTreeSet;
use std::sync::Arc;

use carril_metadata::Verdict;
use carril_sim::{Cluster, chaos, exactly_once_chaos, first_failure, simulate, wanted_seeds};

/// Few enough for an unoptimised build. The Makefile asks for more.
const DEFAULT_SEEDS: u64 = 8;

fn withstand(test: &str, script: impl AsyncFn(&Arc<Cluster>) + Sync) {
    if let Some(failure) = first_failure(wanted_seeds(DEFAULT_SEEDS), script) {
        panic!(
            "{failure:?}\nreplay it: SIM_SEED={} SIM_TRACE=1 \
             cargo test --profile sim -p carril-sim {test}",
            failure.seed
        );
    }
}

#[test]
fn random_faults_break_no_invariant() {
    withstand("random_faults", chaos);
}

#[test]
fn random_transactions_count_exactly_once() {
    withstand("random_transactions", exactly_once_chaos);
}

#[test]
fn a_seed_replays_exactly() {
    let both = |seed| [simulate(seed, chaos).unwrap(), simulate(seed, exactly_once_chaos).unwrap()];
    let hashes = move || (0..4).map(both).collect::<Vec<_>>();
    let (first, second) = (hashes(), std::thread::spawn(hashes).join().unwrap());
    assert_eq!(first, second);
    assert_ne!(first[0], first[1]);
}

#[test]
fn exactly_once_runs_compact_spread_and_time_out() {
    let mut missing = BTreeSet::from(["compaction", "spreading", "timeout"]);
    for seed in 0..50 {
        let run = async |cluster: &Arc<Cluster>| {
            exactly_once_chaos(cluster).await;
            let image = cluster.image();
            if image.routes().any(|route| !image.feed(route.target.id, 0).rules.is_empty()) {
                missing.remove("spreading");
            }
            for broker in cluster.brokers() {
                let (cleaner, ended) = (broker.cleaner_stats(), broker.transaction_stats().await);
                missing.retain(|what| *what != "compaction" || cleaner.bytes_removed == 0);
                missing.retain(|what| *what != "timeout" || ended.timeouts == 0);
            }
        };
        simulate(seed, run).unwrap();
        if missing.is_empty() {
            return;
        }
    }
    panic!("no run had {missing:?}");
}

#[test]
fn the_balancer_takes_part_in_random_runs() {
    let mut missing = BTreeSet::from(["leader_traffic", "drain", "dead_node"]);
    for seed in 0..200 {
        let run = async |cluster: &Arc<Cluster>| {
            chaos(cluster).await;
            for (_, decision) in cluster.image().history().iter() {
                missing
                    .retain(|cause| decision.verdict != Verdict::Move || decision.cause != *cause);
            }
        };
        simulate(seed, run).unwrap();
        if missing.is_empty() {
            return;
        }
    }
    panic!("nothing moved for {missing:?}");
}
