//! Commands and outcomes travel between releases, so their bytes must never change.

use std::fmt::Debug;

use carril_controller::*;
use carril_metadata::access::{AclFilter, Pattern, PatternFilter, QuotaKind, ScramMechanism};
use carril_metadata::settings::Operation;
use carril_metadata::{
    Checkpoint, Duty, Measurement, Node, NodeState, Pause, RouteMode, RouteStart,
};
use carril_wire::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::access;
use crate::cluster::*;

const NODE: NodeId = NodeId(1);

/// Sixteen bytes of 0xff, shown as `ID` in the golden text.
fn id<T: std::str::FromStr<Err = BadId>>() -> T {
    "_____________________w".parse().unwrap()
}

#[track_caller]
fn check<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T, golden: &str) {
    let bytes = postcard::to_stdvec(&value).unwrap();
    let hex: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(hex.join(" ").replace(&format!("10{}", " ff".repeat(16)), "ID"), golden);
    assert_eq!(postcard::from_bytes::<T>(&bytes).unwrap(), value);
}

#[track_caller]
fn command(call: impl Call, golden: &str) {
    check::<Command>(call.into(), golden);
}

#[test]
fn commands_of_nodes_keep_their_bytes() {
    let (node, incarnation) = (NODE, id());
    command(Found(id()), "00 ID");
    command(AllocateProducerIds, "01");
    command(Fence { node, incarnation }, "03 02 ID");
    command(Unfence { node, incarnation }, "04 02 ID");
    command(Stop { node, incarnation }, "05 02 ID");
    command(RestoreLeaders, "09");
    command(GrowInternalTopics, "0a");
    let (listeners, state) = (Vec::new(), NodeState::Active);
    let node =
        Node { id: NODE, incarnation, directory: id(), listeners, peer: None, rack: None, state };
    command(Register { node, previous: Some(id()) }, "02 02 ID ID 00 00 00 00 01 ID");
}

#[test]
fn commands_of_replicas_keep_their_bytes() {
    let (partition, partition_epoch) = (PartitionId { topic: id(), index: 2 }, 3);
    let (leader_epoch, isr) = (LeaderEpoch(4), vec![(NODE, id())]);
    let change = ChangeIsr { partition, leader: NODE, leader_epoch, partition_epoch, isr };
    command(change, "06 ID 04 02 08 06 01 02 ID");
    command(ReplicaFailed { partition, node: NODE, incarnation: id() }, "07 ID 04 02 ID");
    let positions =
        vec![(NODE, id(), vec![EpochEnd { epoch: Some(leader_epoch), end: Offset(5) }])];
    command(Recover { partition, partition_epoch, positions }, "08 ID 04 06 01 02 ID 01 01 08 0a");
}

#[test]
fn admin_commands_keep_their_bytes() {
    let topic = || String::from("t");
    let (assignment, overrides) = (vec![(0, vec![NODE])], overrides(&[("k", "v")]));
    let create = CreateTopic { assignment, overrides, ..sized("t", 2, 3) };
    command(create, "0b 01 74 01 04 01 06 01 00 01 02 01 01 6b 01 76 00");
    command(DeleteTopic::Id(id()), "0c 00 ID");
    command(DeleteTopic::Name(topic()), "0c 01 01 74");
    let assignment = Some(vec![vec![NODE]]);
    let add = AddPartitions { topic: topic(), count: 2, assignment, validate_only: true };
    command(add, "0d 01 74 04 01 01 01 02 01");
    command(set(ConfigResource::Topic(topic()), "k", "v"), "0e 02 01 74 01 01 01 6b 00 01 76 00");
    check([ConfigResource::Cluster, ConfigResource::Node(NODE)], "00 01 02");
    check(
        [Operation::Delete, Operation::Append(topic()), Operation::Subtract(topic())],
        "01 02 01 74 03 01 74",
    );
    command(ElectLeader { topic: topic(), ..elect(Election::Unclean) }, "0f 01 74 00 01");
    command(Reassign { topic: topic(), ..reassign(Some(&[1])) }, "10 01 74 00 01 01 02 01");
    command(UnregisterNode(NODE), "11 02");
}

#[test]
fn outcomes_keep_their_bytes() {
    check(Outcome::AllocateProducerIds(ProducerId(1)..ProducerId(2)), "01 02 04");
    check(Outcome::RestoreLeaders(3), "09 03");
    let created =
        Created { id: id(), partitions: 2, replication_factor: 3, overrides: overrides(&[]) };
    check(Outcome::CreateTopic(created), "0b ID 04 06 00");
    check(Outcome::DeleteTopic(Deleted { id: id(), name: "t".into() }), "0c ID 01 74");
    check(Outcome::AddPartitions(id()), "0d ID");
    check(Outcome::UnregisterNode(()), "11");
}

#[test]
fn commands_of_the_balancer_keep_their_bytes() {
    let decision = Box::new(crate::relocation::decision());
    let decided = "02 00 00 01 63 01 72 00 00 01 6d 00 00 00";
    command(Note(decision.clone()), &format!("12 {decided}"));
    let measurement = Measurement { at: Timestamp(2), value: 0.003.into() };
    command(Measure { decision: 1, measurement }, "13 01 04 06");
    command(SetDuty { node: NODE, duty: Some(Duty::Drain) }, "14 02 01 01");
    let partition = PartitionId { topic: id(), index: 2 };
    let steps = vec![Relocation { partition, partition_epoch: 3, replicas: vec![NODE] }];
    command(Relocate { decision, steps }, &format!("15 {decided} 01 ID 04 06 01 02"));
    command(EndFill(NODE), "16 02");
    check(Outcome::EndFill(()), "16");
    check(ConfigResource::Group("g".into()), "03 01 67");
    let outcomes =
        [Outcome::Note(1), Outcome::Measure(()), Outcome::SetDuty(()), Outcome::Relocate(2)];
    check(outcomes, "12 01 13 14 15 02");
}

#[test]
fn commands_about_routes_keep_their_bytes() {
    let name = || String::from("r");
    let create = CreateRoute {
        name: name(),
        source: "s".into(),
        target: "t".into(),
        mode: RouteMode::Spread,
        partitions: 2,
        hot_rate: 3,
        start: RouteStart::Earliest,
        starts: Some((id(), vec![Offset(4)])),
    };
    command(create, "18 01 72 01 73 01 74 01 04 06 00 01 ID 01 08");
    command(AlterRoute { name: name(), change: RouteChange::HotRate(1) }, "19 01 72 03 02");
    check([RouteChange::Pause, RouteChange::Resume, RouteChange::SkipGap], "00 01 02");
    command(DeleteRoute(name()), "1a 01 72");
    let (leader_epoch, amendment) = (LeaderEpoch(2), Amendment::Rules(Vec::new()));
    let amend = AmendFeed { target: id(), index: 1, leader_epoch, revision: 3, amendment };
    command(amend, "1b ID 02 04 03 00 00");
    let floors = [Amendment::Advance, Amendment::Restart, Amendment::Skip];
    check(floors.map(|to| to(Checkpoint::default())), "01 00 00 00 02 00 00 00 03 00 00 00");
    check(Amendment::Pause(Pause::Operator), "04 00");
    check(Outcome::CreateRoute(id()), "18 ID");
}

#[test]
fn commands_about_access_keep_their_bytes() {
    let acl = || access::acl("t");
    let bytes = "00 01 74 00 03 55 3a 61 01 2a 01 01";
    command(CreateAcl(acl()), &format!("1c {bytes}"));
    command(
        DeleteAcls(acl().into()),
        "1d 01 00 01 01 74 02 00 01 03 55 3a 61 01 01 2a 01 01 01 01",
    );
    command(DeleteAcls(AclFilter::default()), "1d 00 00 00 00 00 00 00");
    check([PatternFilter::Match, PatternFilter::Only(Pattern::Prefixed)], "01 02 01");
    check(Outcome::DeleteAcls(vec![acl()]), &format!("1d 01 {bytes}"));
    let alter = access::alter("u", [(ScramMechanism::Sha512, None)]);
    command(alter, &format!("1e 01 75 01 01 00{}", " 07".repeat(32)));
    let remove = vec![QuotaKind::Request];
    let quota = AlterQuota { remove, validate_only: true, ..access::limit("u", 2.0) };
    command(quota, "1f 01 01 01 75 00 01 00 80 80 80 80 80 80 80 80 40 01 02 01");
    check([Outcome::CreateAcl(()), Outcome::AlterUser(()), Outcome::AlterQuota(())], "1c 1e 1f");
}
