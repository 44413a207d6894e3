//! How long a round waits for members that may still come.

use carril_groups::*;
use carril_wire::ErrorCode::*;

use crate::calls::*;
use crate::stage::Stage;

#[test]
fn a_lone_first_member_starts_at_once() {
    let mut stage = Stage::new();
    for generation in [1, 3] {
        let id = stage.ask_for_id();
        assert!(id.member_id.starts_with("app-"));
        assert_eq!(stage.enter(modern(join(&id))).place.generation, generation);
        stage.call(leave(&id)).unwrap();
    }
}

#[test]
fn members_that_asked_for_ids_together_share_the_first_generation() {
    let mut stage = Stage::new();
    let ids = [(); 3].map(|()| stage.ask_for_id());
    let joins = ids.map(|id| {
        stage.wait(millis(100));
        stage.send(modern(join(&id)))
    });
    stage.wait(millis(500));
    assert_eq!(joins.map(|sent| stage.seat(sent).place.generation), [1; 3]);
}

#[test]
fn an_unused_id_delays_a_round_only_briefly_and_then_expires() {
    let mut stage = Stage::new();
    let unused = stage.ask_for_id();
    let sent = stage.send(newcomer());
    stage.wait(millis(500));
    let member = stage.seat(sent);
    stage.wait_alive(&member, SESSION);
    assert_eq!(stage.call(join(&unused)), Err(UnknownMemberId));
}

#[test]
fn a_steady_stream_of_newcomers_holds_a_round_for_ten_seconds_at_most() {
    let mut stage = Stage::new();
    let first = stage.enter(newcomer());
    stage.send(newcomer());
    let rejoined = stage.send(join(&first.member));
    for _ in 0..25 {
        assert!(stage.is_parked(&rejoined));
        stage.send(newcomer());
        stage.wait(millis(400));
    }
    assert_eq!(stage.seat(rejoined).place.members.len(), 27);
}

#[test]
fn an_initial_delay_is_waited_out_and_repeated_while_members_arrive() {
    let mut stage = Stage::with(|config| config.initial_rebalance_delay = secs(3));
    let first = stage.send(newcomer());
    for pause in [1, 1, 2] {
        stage.wait(secs(pause));
        stage.send(newcomer());
    }
    stage.wait(secs(5) - millis(1));
    assert!(stage.is_parked(&first));
    stage.wait(millis(1));
    let first = stage.seat(first);
    assert_eq!((first.place.generation, first.place.members.len()), (1, 4));
}

#[test]
fn an_initial_delay_repeats_only_up_to_the_rebalance_timeout() {
    let mut stage = Stage::with(|config| config.initial_rebalance_delay = secs(3));
    let first = stage.send(Join { rebalance_timeout: Some(secs(4)), ..newcomer() });
    stage.send(newcomer());
    stage.wait(secs(4));
    assert_eq!(stage.seat(first).place.members.len(), 2);
}
