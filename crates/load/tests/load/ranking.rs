//! How the nodes' answers add up.

use carril_load::{Heat, Key, KeyShare, Ranking, Rate, Spot};
use carril_wire::{PartitionId, TopicId};
use fastrand::Rng;

fn id(topic: u64, index: i32) -> PartitionId {
    PartitionId { topic: TopicId::random(&mut Rng::with_seed(topic)), index }
}

fn heat(id: PartitionId, records: f32, share: f32) -> Heat {
    let keys = vec![KeyShare { key: Key::Hashed(1), of_records: share, of_bytes: share / 2.0 }];
    Heat { id, written: Rate { records, bytes: records * 10.0, requests: 1.0 }, keys }
}

fn spot(id: PartitionId, records: f32, bytes: f32, share: f32) -> Spot {
    Spot { id, records, bytes, share }
}

#[test]
fn a_key_is_summed_over_its_topics_partitions_and_not_over_topics() {
    let heats = [heat(id(1, 0), 100.0, 0.5), heat(id(1, 1), 300.0, 1.0), heat(id(2, 0), 8.0, 0.5)];
    let keys: Vec<_> = Ranking::of(heats, 9).keys.into_iter().map(|(_, spot)| spot).collect();
    assert_eq!(keys, [spot(id(1, 1), 350.0, 1750.0, 0.875), spot(id(2, 0), 4.0, 20.0, 0.5)]);
}

#[test]
fn shares_count_the_partitions_that_the_limit_leaves_out() {
    let ranking = Ranking::of([heat(id(1, 0), 100.0, 1.0), heat(id(1, 1), 300.0, 1.0)], 1);
    assert_eq!(ranking.partitions, [spot(id(1, 1), 300.0, 3000.0, 0.75)]);
    assert_eq!(ranking.keys[0].1.share, 1.0);
}

#[test]
fn a_partition_counts_once_and_only_if_it_is_written() {
    let heats = [heat(id(1, 0), 8.0, 1.0), heat(id(1, 0), 8.0, 1.0), heat(id(2, 0), 0.0, 1.0)];
    assert_eq!(Ranking::of(heats, 9).partitions, [spot(id(1, 0), 8.0, 80.0, 1.0)]);
}
