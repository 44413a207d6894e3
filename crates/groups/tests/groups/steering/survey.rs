//! What the balancer is shown.

use std::collections::BTreeSet;

use carril_groups::*;
use carril_wire::{Offset, Timestamp};

use super::clients::*;
use super::team::Team;
use crate::calls::*;
use crate::stage::Stage;

#[test]
fn a_group_is_shown_if_it_has_committed_since() {
    let mut team = Team::of(COOPERATIVE);
    let since = team.stage.now;
    assert_eq!(team.stage.call(Survey { since }), Ok(vec![]));
    team.stage.wait(secs(1));
    team.stage.store(team.players[0].seat.commit("orders", 7)).unwrap();
    team.stage.fail_over();
    let Surveyed { roster, commits, .. } = team.stage.call(Survey { since }).unwrap().remove(0);
    assert_eq!(commits["orders"][&0], (Offset(7), team.stage.now));
    assert_eq!(commits["orders"][&1], (Offset(1), since));
    assert_eq!((roster.assignor, roster.is_settled), (Assignor::CooperativeSticky, true));
    assert_eq!(Vec::from_iter(roster.seats.iter().map(|seat| hand(&seat.owned))), team.hands());
}

#[test]
fn groups_without_consumers_are_left_out() {
    let mut stage = Stage::new();
    stage.store(commit("orders", 1)).unwrap();
    assert_eq!(stage.roster(), None);
    stage.enter(Join { protocol_type: "connect".into(), ..newcomer() });
    assert_eq!(stage.roster(), None);
}

#[test]
fn groups_that_do_not_fit_one_answer_lead_the_next() {
    let mut stage = Stage::new();
    let protocols = vec![protocol("range", &vec![0; 6 << 20])];
    for group_id in ["a", "b", "c", "d"].map(String::from) {
        stage.store(Commit { group_id: group_id.clone(), ..commit("orders", 1) }).unwrap();
        stage.call(Join { group_id, protocols: protocols.clone(), ..newcomer() }).unwrap();
    }
    let answers = [(); 2].map(|()| stage.call(Survey { since: Timestamp(0) }).unwrap());
    assert_eq!(answers.each_ref().map(Vec::len), [3, 3]);
    assert_eq!(BTreeSet::from_iter(answers.iter().flatten().map(|group| &group.group_id)).len(), 4);
}
