//! What records do to the image.

use std::sync::Arc;

use carril_metadata::{Change, Image, Node, NodeState, Partition, Record, Resource};
use carril_wire::{
    DirectoryId, Incarnation, LeaderEpoch, NodeId, PartitionId, ProducerId, TopicId,
};
use uuid::Uuid;

use crate::{image_of, overrides};

fn id(number: u128) -> TopicId {
    TopicId(Uuid::from_u128(number))
}

fn topic(number: u128, name: &str) -> Record {
    Record::TopicCreated(id(number), name.into())
}

fn partition(topic: u128, index: i32, epoch: i32) -> Record {
    let state = Partition { leader_epoch: LeaderEpoch(epoch), ..Partition::default() };
    Record::Partition(PartitionId { topic: id(topic), index }, state)
}

fn node(id: i32, state: NodeState) -> Record {
    Record::Node(Node {
        id: NodeId(id),
        incarnation: Incarnation(Uuid::nil()),
        directory: DirectoryId(Uuid::nil()),
        listeners: Vec::new(),
        peer: None,
        rack: None,
        state,
    })
}

#[test]
fn a_change_decided_on_another_image_changes_nothing() {
    let change =
        |based_on, next| Change { based_on, records: vec![Record::ProducerIds(ProducerId(next))] };
    let mut image = Image::default();
    assert!(image.commit(change(0, 10)));
    assert!(!image.commit(change(0, 20)));
    assert!(!image.commit(change(2, 30)));
    assert_eq!((image.version(), image.next_producer_id()), (1, ProducerId(10)));
}

#[test]
fn topics_are_listed_by_name_and_partitions_counted_once() {
    let image = image_of([
        topic(1, "b"),
        partition(1, 0, 0),
        partition(1, 1, 0),
        partition(1, 0, 5),
        topic(2, "a"),
    ]);
    assert_eq!(image.topics().map(|topic| &*topic.name).collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(image.partition_count(), 2);
    let epochs = image.partitions().map(|(id, state)| (id.index, state.leader_epoch.0));
    assert_eq!(epochs.collect::<Vec<_>>(), [(0, 5), (1, 0)]);
    assert!(image.partition(PartitionId { topic: id(1), index: -1 }).is_none());
}

#[test]
fn a_change_leaves_earlier_images_alone_and_shares_what_it_does_not_touch() {
    let before = image_of([topic(1, "a"), partition(1, 0, 0), partition(1, 1, 0), topic(2, "b")]);
    let mut after = before.clone();
    after.apply(partition(1, 1, 7));
    let partitions = |image: &Image| image.topic(id(1)).unwrap().partitions.clone();
    assert_eq!(partitions(&before)[1].leader_epoch, LeaderEpoch(0));
    assert_eq!(partitions(&after)[1].leader_epoch, LeaderEpoch(7));
    assert!(Arc::ptr_eq(&partitions(&before)[0], &partitions(&after)[0]));
    assert!(Arc::ptr_eq(before.topic(id(2)).unwrap(), after.topic(id(2)).unwrap()));
}

#[test]
fn a_recreated_topic_starts_afresh_above_the_old_epochs() {
    let image = image_of([
        topic(1, "a"),
        partition(1, 0, 9),
        partition(1, 1, 4),
        Record::Overrides(Resource::Topic(id(1)), overrides(&[("retention.ms", "1")])),
        Record::TopicDeleted(id(1)),
        topic(2, "a"),
        partition(1, 0, 11),
    ]);
    assert_eq!(image.topic_named("a").unwrap().id, id(2));
    assert!(image.overrides(Resource::Topic(id(2))).is_empty());
    assert_eq!((image.first_epoch(), image.partition_count()), (LeaderEpoch(10), 0));
}

#[test]
fn only_a_delete_record_permits_erasing_a_topic() {
    let image = image_of([topic(1, "a"), topic(2, "b"), Record::TopicDeleted(id(1))]);
    assert_eq!([1, 2, 3].map(|number| image.is_deleted(id(number))), [true, false, false]);
}

#[test]
fn only_the_latest_deletions_are_remembered() {
    let image = image_of((0..=10_000).flat_map(|n| [topic(n, "a"), Record::TopicDeleted(id(n))]));
    assert_eq!([0, 1, 10_000].map(|number| image.is_deleted(id(number))), [false, true, true]);
}

#[test]
fn a_removed_node_takes_its_overrides_along() {
    let set = |resource| Record::Overrides(resource, overrides(&[("num.partitions", "2")]));
    let image = image_of([
        node(1, NodeState::Active),
        node(2, NodeState::Active),
        node(3, NodeState::Active),
        set(Resource::Cluster),
        set(Resource::Node(NodeId(1))),
        Record::NodeRemoved(NodeId(1)),
        node(2, NodeState::Stopping),
    ]);
    assert_eq!([1, 2, 3].map(|id| image.is_active(NodeId(id))), [false, false, true]);
    assert!(image.overrides(Resource::Node(NodeId(1))).is_empty());
    assert_eq!(image.overrides(Resource::Cluster).len(), 1);
}

#[test]
fn the_in_sync_minimum_never_exceeds_the_settled_replicas() {
    let replicas = [1, 2, 3].map(NodeId).to_vec();
    let moving = Partition { replicas, adding: vec![NodeId(3)], ..Partition::default() };
    assert!(moving.is_reassigning());
    assert_eq!([0, 1, 2, 3].map(|configured| moving.min_isr(configured)), [1, 1, 2, 2]);
}
