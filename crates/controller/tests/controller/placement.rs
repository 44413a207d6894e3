//! Where new replicas go.

use std::collections::BTreeSet;
use std::sync::Arc;

use carril_controller::*;
use carril_metadata::Partition;
use carril_wire::NodeId;
use fastrand::Rng;

use crate::cluster::*;

/// For each node, how many of the partitions `holds` is true of.
fn tally(
    cluster: &Cluster,
    partitions: &[Arc<Partition>],
    holds: impl Fn(&Partition, NodeId) -> bool,
) -> Vec<usize> {
    let count = |id| partitions.iter().filter(|partition| holds(partition, id)).count();
    cluster.image.nodes().map(|node| count(node.id)).collect()
}

pub fn leaders(cluster: &Cluster, partitions: &[Arc<Partition>]) -> Vec<usize> {
    tally(cluster, partitions, |partition, id| partition.leader == Some(id))
}

fn replicas(cluster: &Cluster, partitions: &[Arc<Partition>]) -> Vec<usize> {
    tally(cluster, partitions, |partition, id| partition.replicas.contains(&id))
}

pub fn spread(counts: &[usize]) -> usize {
    counts.iter().max().unwrap() - counts.iter().min().unwrap()
}

fn everything(cluster: &Cluster) -> Vec<Arc<Partition>> {
    cluster.image.partitions().map(|(_, partition)| partition.clone()).collect()
}

#[test]
fn any_mix_of_topics_is_spread_evenly_within_each_and_overall() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let nodes = rng.i32(1..=8);
        let mut cluster = Cluster { rng: rng.fork(), ..Cluster::of(nodes) };
        for name in (0..20).map(|number| format!("t{number}")) {
            cluster.accept(sized(&name, rng.i32(1..12), rng.i16(1..=nodes.min(4) as i16)));
            let count = rng.i32(1..16);
            let widen = AddPartitions {
                topic: name.clone(),
                count,
                assignment: None,
                validate_only: false,
            };
            let _ = cluster.call(widen);
            for partitions in [cluster.partitions(&name), everything(&cluster)] {
                assert!(spread(&leaders(&cluster, &partitions)) <= 1, "seed {seed}");
                let replicas = replicas(&cluster, &partitions);
                assert!(spread(&replicas) <= 3, "seed {seed}: {replicas:?}");
            }
        }
    }
}

#[test]
fn topics_of_one_batch_are_spread_like_any_others() {
    let mut cluster = Cluster::of(3);
    let mut draft = Draft::new(cluster.image.clone(), &cluster.startup, &mut cluster.rng);
    let assignment = (0..9).map(|index| (index, ids(&[1]))).collect();
    draft.decide(sized("first", 1, 1).into()).unwrap();
    draft.decide(CreateTopic { assignment, ..CreateTopic::named("brief") }.into()).unwrap();
    draft.decide(DeleteTopic::Name("brief".into()).into()).unwrap();
    for number in 1..30 {
        draft.decide(sized(&format!("t{number}"), 1, 1).into()).unwrap();
    }
    cluster.image.commit(draft.finish().unwrap());
    assert_eq!(leaders(&cluster, &everything(&cluster)), [10, 10, 10]);
}

#[test]
fn a_new_node_gets_the_small_topics_but_only_its_share_of_a_large_one() {
    let mut cluster = Cluster::of(2);
    cluster.accept(sized("old", 40, 1));
    cluster.join(3, None);
    cluster.accept(sized("small", 1, 1));
    cluster.accept(sized("large", 10, 1));
    assert_eq!(leaders(&cluster, &cluster.partitions("small")), [0, 0, 1]);
    assert_eq!(leaders(&cluster, &cluster.partitions("large")), [3, 3, 4]);
}

#[test]
fn a_partition_spans_as_many_racks_as_it_can() {
    let mut cluster = Cluster::of(0);
    (1..)
        .zip(["a", "a", "a", "a", "b", "b", "c"])
        .for_each(|(id, rack)| cluster.join(id, Some(rack)));
    for factor in 1..=5 {
        let name = format!("t{factor}");
        cluster.accept(sized(&name, 21, factor));
        for partition in cluster.partitions(&name) {
            let racks: BTreeSet<_> =
                partition.replicas.iter().map(|id| cluster.node(id.0).rack).collect();
            assert_eq!(racks.len(), factor.min(3) as usize);
        }
    }
}

#[test]
fn the_leaderships_of_a_failed_node_spread_over_the_others() {
    let mut cluster = Cluster::of(3);
    cluster.accept(sized(TOPIC, 60, 3));
    cluster.fence(&[1]);
    assert_eq!(leaders(&cluster, &everything(&cluster)), [0, 30, 30]);
}

#[test]
fn a_fenced_node_gets_replicas_only_when_needed_and_never_starts_in_sync() {
    let mut cluster = Cluster::of(3);
    cluster.fence(&[2]);
    cluster.accept(sized("pairs", 6, 2));
    assert_eq!(replicas(&cluster, &everything(&cluster)), [6, 0, 6]);
    cluster.accept(sized("triples", 6, 3));
    for partition in cluster.partitions("triples") {
        assert_eq!((partition.replicas.len(), partition.isr.len()), (3, 2));
        assert!(partition.replicas[0] != NodeId(2) && !partition.isr.contains(&NodeId(2)));
    }
}
