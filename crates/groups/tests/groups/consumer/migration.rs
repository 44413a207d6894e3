//! Changes of protocol, and classic members inside a consumer group.

use carril_groups::GroupState::*;
use carril_groups::*;
use carril_wire::ErrorCode::{self, *};

use super::actors::plain_proposal;
use super::crew::*;
use crate::calls::{Seat, *};
use crate::stage::Stage;
use crate::steering::clients::{COOPERATIVE, Hand, assigned, orders, subscribe};

fn guest_join(member: &Identity, claims: &Hand) -> Join {
    subscribe(member, COOPERATIVE, ORDERS, claims)
}

/// Joins and syncs, neither of which waits in a consumer group.
fn rejoin(stage: &mut Stage, member: &Identity, claims: &Hand) -> Result<(Seat, Hand), ErrorCode> {
    let JoinOutcome::Joined(place) = stage.call(guest_join(member, claims))? else { panic!() };
    let seat = Seat::new(place, member.instance_id.clone());
    let hand = assigned(&stage.call(plain_proposal(&seat))?);
    Ok((seat, hand))
}

/// A stable classic group of one.
fn classic(stage: Stage, member: &Identity) -> (Crew, Seat) {
    let mut crew = Crew::on(stage);
    let (seat, _) = rejoin(&mut crew.stage, member, &Hand::new()).unwrap();
    (crew, seat)
}

/// The guest reads partitions 0 to 5, and member `a` the others.
fn mixed(stage: Stage) -> (Crew, Seat) {
    let (mut crew, seat) = classic(stage, &Identity::default());
    crew.admit(enrol("a", ORDERS));
    let (seat, _) = rejoin(&mut crew.stage, &seat.member, &orders(0..6)).unwrap();
    crew.settle();
    (crew, seat)
}

fn with_policy(upgrades: bool, downgrades: bool) -> Stage {
    Stage::with(|config| config.consumer.migration = Migration { upgrades, downgrades })
}

#[test]
fn a_classic_member_hands_over_inside_a_consumer_group() {
    let (mut crew, seat) = classic(Stage::new(), &Identity::default());
    crew.admit(enrol("a", ORDERS));
    assert_eq!(crew.stage.call(Describe { group_id: "g".into() }), Err(GroupIdNotFound));
    assert_eq!(crew.stage.call(seat.heartbeat()), Err(RebalanceInProgress));
    assert_eq!(crew.stage.store(seat.commit("orders", 1)), Ok(()));

    let (revoking, kept) = rejoin(&mut crew.stage, &seat.member, &orders(0..12)).unwrap();
    crew.stage = crew.stage.replica();
    crew.settle();
    assert_eq!((&kept, crew.counts()), (&orders(0..6), vec![0]));
    let (settled, _) = rejoin(&mut crew.stage, &revoking.member, &kept).unwrap();
    crew.settle();
    assert_eq!((crew.hand("a"), crew.stage.call(settled.heartbeat())), (orders(6..12), Ok(())));
    assert_eq!(crew.stage.call(revoking.heartbeat()), Err(IllegalGeneration));
    assert_eq!(crew.stage.store(revoking.commit_all(&orders([6]), 1)), Err(IllegalGeneration));
}

#[test]
fn an_upgrade_respects_a_revocation_that_is_under_way() {
    let (mut crew, first) = classic(Stage::new(), &Identity::default());
    let second = crew.stage.send(guest_join(&Identity::default(), &Hand::new()));
    let again = crew.stage.send(guest_join(&first.member, &orders(0..12)));
    crew.stage.wait(secs(1));
    let (leader, second) = (crew.stage.seat(again), crew.stage.seat(second));
    assert_eq!(assigned(&crew.stage.call(plain_proposal(&leader)).unwrap()).len(), 6);

    crew.admit(enrol("a", ORDERS));
    let (_, hand) = rejoin(&mut crew.stage, &second.member, &Hand::new()).unwrap();
    assert_eq!((crew.counts(), hand), (vec![0], Hand::new()));
}

#[test]
fn an_upgrade_answers_the_joins_that_were_waiting() {
    let (mut crew, _) = classic(Stage::new(), &Identity::default());
    let waiting = crew.stage.send(guest_join(&Identity::default(), &Hand::new()));
    crew.admit(enrol("a", ORDERS));
    assert_eq!(crew.stage.answer(waiting), Err(RebalanceInProgress));
}

#[test]
fn a_static_member_changes_its_protocol_and_keeps_its_partitions() {
    let (mut crew, seat) = classic(Stage::new(), &instance("i"));
    assert_eq!(crew.send(enrol_static("a", "i")).unwrap().epoch, seat.place.generation);
    assert_eq!(crew.hand("a"), orders(0..12));
    assert_eq!(crew.stage.call(seat.heartbeat()), Err(FencedInstanceId));
}

#[test]
fn the_group_turns_classic_when_only_classic_members_are_left() {
    let (mut crew, seat) = mixed(Stage::new());
    crew.leave("a", LEAVE_EPOCH);
    crew.stage = crew.stage.replica();
    assert_eq!(crew.stage.listed(), Some((GroupType::Classic, PreparingRebalance)));
    assert_eq!(crew.stage.store(seat.commit("orders", 1)), Ok(()));
    let (leader, hand) = rejoin(&mut crew.stage, &seat.member, &orders(0..6)).unwrap();
    assert_eq!((leader.place.leader, hand), (seat.member.member_id, orders(0..12)));
}

#[test]
fn a_downgrade_waits_until_no_member_would_be_fenced_by_it() {
    let (mut crew, behind) = mixed(Stage::new());
    rejoin(&mut crew.stage, &Identity::default(), &Hand::new()).unwrap();
    crew.leave("a", LEAVE_EPOCH);
    assert_eq!(crew.stage.listed(), Some((GroupType::Consumer, Assigning)));
    assert_eq!(crew.stage.call(behind.heartbeat()), Err(RebalanceInProgress));
}

#[test]
fn a_guest_is_removed_if_it_falls_silent_or_does_not_rejoin() {
    let (mut crew, _) = mixed(Stage::new());
    crew.wait_with(&["a"], SESSION.as_secs());
    assert_eq!(crew.stage.member_ids(), ["a"]);

    let (mut crew, seat) = mixed(Stage::new());
    crew.admit(enrol("b", ORDERS));
    for _ in 0..REBALANCE.as_secs() {
        assert_eq!(crew.stage.call(seat.heartbeat()), Err(RebalanceInProgress));
        crew.wait_with(&["a", "b"], 1);
    }
    assert_eq!(crew.stage.member_ids(), ["a", "b"]);
}

#[test]
fn guests_must_be_consumers_with_an_assignor_in_common() {
    let (mut crew, _) = mixed(Stage::new());
    let stranger = || guest_join(&Identity::default(), &Hand::new());
    let unreadable = vec![Protocol { name: COOPERATIVE.into(), metadata: "?".into() }];
    for join in [
        Join { protocol_type: "connect".into(), ..stranger() },
        Join { protocols: unreadable, ..stranger() },
        subscribe(&Identity::default(), "range", ORDERS, &Hand::new()),
    ] {
        assert_eq!(crew.stage.call(join), Err(InconsistentGroupProtocol));
    }
    assert!(matches!(crew.stage.call(modern(stranger())), Ok(JoinOutcome::MemberIdRequired(_))));
}

#[test]
fn a_group_that_would_lose_something_is_never_converted() {
    let consumer = || guest_join(&Identity::default(), &Hand::new());
    let connector = Join { protocol_type: "connect".into(), ..consumer() };
    let custom = subscribe(&Identity::default(), "custom", ORDERS, &Hand::new());
    let with_user_data: fn(&Seat) -> SyncGroup = Seat::propose;
    for (join, propose) in
        [(custom, with_user_data), (consumer(), Seat::sync), (connector, plain_proposal)]
    {
        let mut stage = Stage::new();
        let seat = stage.enter(join);
        stage.call(propose(&seat)).unwrap();
        let written = stage.log.len();
        assert_eq!(stage.call(enrol("a", ORDERS)), Err(GroupIdNotFound));
        assert_eq!((stage.call(seat.heartbeat()), stage.log.len()), (Ok(()), written));
    }
}

#[test]
fn the_user_data_of_a_stock_assignor_does_not_keep_a_group_classic() {
    let mut crew = Crew::on(Stage::new());
    let seat = crew.stage.enter(guest_join(&Identity::default(), &Hand::new()));
    crew.stage.call(seat.propose()).unwrap();
    crew.admit(enrol("a", ORDERS));
    assert_eq!(rejoin(&mut crew.stage, &seat.member, &Hand::new()).unwrap().1.len(), 6);
}

#[test]
fn an_upgrade_by_a_static_restart_finishes_the_rebalance_that_it_interrupts() {
    let (mut crew, _) = classic(Stage::new(), &instance("i"));
    let asked = crew.stage.call(modern(guest_join(&Identity::default(), &Hand::new())));
    let Ok(JoinOutcome::MemberIdRequired(id)) = asked else { panic!("{asked:?}") };
    let newcomer = dynamic(&id);
    crew.stage.send(guest_join(&newcomer, &Hand::new()));
    crew.admit(enrol_static("a", "i"));
    assert_eq!(rejoin(&mut crew.stage, &newcomer, &Hand::new()).unwrap().1.len(), 6);
}

#[test]
fn a_refused_member_converts_nothing() {
    let (mut crew, _) = classic(Stage::new(), &Identity::default());
    assert_eq!(crew.send(matching("a", "[")), Err(InvalidRegularExpression));
    assert_eq!(crew.send(bare("a", 1)), Err(GroupIdNotFound));
    crew.stage.fail_over();
    assert_eq!(crew.stage.listed(), Some((GroupType::Classic, Stable)));
}

#[test]
fn the_policy_says_which_way_a_group_with_members_may_go() {
    let (mut crew, _) = classic(with_policy(false, true), &Identity::default());
    assert_eq!(crew.send(enrol("a", ORDERS)), Err(GroupIdNotFound));

    let (mut crew, seat) = mixed(with_policy(true, false));
    crew.leave("a", LEAVE_EPOCH);
    assert_eq!(rejoin(&mut crew.stage, &seat.member, &orders(0..6)).unwrap().1, orders(0..12));
    assert_eq!(crew.stage.listed(), Some((GroupType::Consumer, Stable)));
}

#[test]
fn an_empty_group_changes_its_type_whatever_the_policy_and_keeps_its_offsets() {
    let (mut crew, seat) = classic(with_policy(false, false), &Identity::default());
    crew.stage.store(seat.commit("orders", 7)).unwrap();
    crew.stage.call(leave(&seat.member)).unwrap();
    crew.admit(enrol("a", ORDERS));
    let stranger = guest_join(&Identity::default(), &Hand::new());
    assert_eq!(crew.stage.call(stranger), Err(InconsistentGroupProtocol));
    crew.leave("a", LEAVE_EPOCH);
    rejoin(&mut crew.stage, &Identity::default(), &Hand::new()).unwrap();
    crew.stage.fail_over();
    assert_eq!(crew.stage.listed(), Some((GroupType::Classic, Stable)));
    assert_eq!(crew.stage.committed("orders"), Some(7));
}
