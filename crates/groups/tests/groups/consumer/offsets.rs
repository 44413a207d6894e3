//! Commits and fetches with member epochs, and the end of offsets and groups.

use carril_groups::*;
use carril_wire::ErrorCode::*;

use super::crew::*;
use super::membership::mid_handover;
use crate::calls::*;
use crate::stage::Stage;
use crate::steering::clients::orders;

#[test]
fn an_older_epoch_commits_what_the_member_has_held_since() {
    let mut crew = mid_handover();
    assert_eq!(crew.commit("a", 2, &orders(0..12)), Ok(()));
    crew.settle();
    crew.stage.fail_over();
    assert_eq!(crew.commit("a", 2, &orders(0..6)), Ok(()));
    assert_eq!(crew.commit("a", 2, &orders([0, 6])), Err(StaleMemberEpoch));
    assert_eq!(crew.commit("b", 2, &orders([6])), Err(StaleMemberEpoch));
    assert_eq!(crew.commit("a", 4, &orders([0])), Err(StaleMemberEpoch));
    assert_eq!(crew.commit("a", 2, &orders([99])), Err(UnknownTopicOrPartition));

    crew.leave("b", LEAVE_EPOCH);
    crew.settle();
    assert_eq!(crew.commit("a", 2, &orders([6])), Err(StaleMemberEpoch));
}

#[test]
fn only_members_commit_unless_there_are_none() {
    let mut crew = Crew::of(&["a"]);
    assert_eq!(crew.stage.store(commit("orders", 1)), Err(UnknownMemberId));
    assert_eq!(crew.commit("z", 2, &orders([0])), Err(UnknownMemberId));
    let old = Commit { member: dynamic("a"), generation: 2, ..commit("orders", 1) };
    assert_eq!(crew.stage.store(old), Err(UnsupportedVersion));
    crew.leave("a", LEAVE_EPOCH);
    assert_eq!(crew.stage.store(commit("orders", 1)), Ok(()));
    assert_eq!(Crew::of(&[]).commit("a", 2, &orders([0])), Err(GroupIdNotFound));
}

#[test]
fn a_fetch_that_names_a_member_needs_its_epoch() {
    let mut crew = Crew::of(&["a"]);
    let mut fetch = |member: Option<(&str, i32)>| {
        let member = member.map(|(id, epoch)| (id.to_owned(), epoch));
        crew.stage.call(FetchOffsets { group_id: "g".into(), member, partitions: None }).err()
    };
    let claims = [None, Some(("a", 2)), Some(("a", 1)), Some(("z", 2))];
    assert_eq!(claims.map(&mut fetch), [None, None, Some(StaleMemberEpoch), Some(UnknownMemberId)]);
}

#[test]
fn what_is_in_use_cannot_be_deleted() {
    let mut crew = Crew::with([matching("a", "ord.*")]);
    let partitions = ["orders", "refunds"].map(|topic| (topic.to_owned(), [0].into())).into();
    let outcomes = crew.stage.call(DeleteOffsets { group_id: "g".into(), partitions }).unwrap();
    assert_eq!(outcomes["orders"][&0], Err(GroupSubscribedToTopic));
    assert_eq!(outcomes["refunds"][&0], Ok(()));

    assert_eq!(crew.stage.call(Delete { group_id: "g".into() }), Err(NonEmptyGroup));
    crew.leave("a", LEAVE_EPOCH);
    assert_eq!(crew.stage.call(Delete { group_id: "g".into() }), Ok(()));
    assert_eq!(crew.stage.replica().log, []);
    crew.stage.fail_over();
    assert_eq!(crew.stage.listed(), None);
}

#[test]
fn offsets_outlive_the_last_member_by_their_retention_even_across_a_failover() {
    let mut crew = Crew::on(Stage::with(|config| {
        (config.offsets_retention, config.retention_check_interval) = (secs(20), secs(1));
    }));
    crew.admit(enrol("a", ORDERS));
    crew.commit("a", 2, &[("orders".into(), 0), ("refunds".into(), 0)].into()).unwrap();
    crew.wait_with(&["a"], 30);
    assert_eq!(["orders", "refunds"].map(|topic| crew.stage.committed(topic)), [Some(1), None]);

    crew.leave("a", LEAVE_EPOCH);
    crew.stage.fail_over();
    crew.stage.wait(secs(19));
    assert_eq!(crew.stage.committed("orders"), Some(1));
    crew.stage.wait(secs(2));
    assert_eq!((crew.stage.listed(), crew.stage.replica().log), (None, vec![]));
}
