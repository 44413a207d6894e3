//! Shows the balancer's decisions as far as the caller may see what they are about.

use carril_metadata::access::Operation;
use carril_metadata::{self as stored, Subject};
use carril_security::Resource;

use super::Decision;
use crate::access::Visitor;

const WITHHELD: &str = "The reason names a topic that you may not describe.";

pub(super) fn may_see(visitor: &Visitor, subject: &Subject) -> bool {
    match subject {
        Subject::Nodes => visitor.allows(Operation::Describe, Resource::Cluster),
        Subject::Group(group) => visitor.sees_group(group),
    }
}

/// The moves of hidden topics count as unlisted.
pub(super) fn shown(visitor: &Visitor, id: Option<u64>, decision: &stored::Decision) -> Decision {
    let mut shown = Decision::of(id, decision);
    shown.moves.retain(|each| visitor.sees_topic(&each.topic));
    shown.unlisted_moves += decision.moves.len() - shown.moves.len();
    for reason in shown.moves.iter_mut().map(|each| &mut each.reason).chain([&mut shown.reason]) {
        if !topics_in(reason).all(|topic| visitor.sees_topic(topic)) {
            *reason = WITHHELD.to_owned();
        }
    }
    shown
}

/// A reason is stored as text. One that names a topic does so at least once as `TOPIC-PARTITION`.
fn topics_in(reason: &str) -> impl Iterator<Item = &str> {
    let words = reason.split(' ');
    let pairs = [""].into_iter().chain(words.clone()).zip(words);
    pairs.filter(|(before, _)| *before != "Member").filter_map(|(_, word)| {
        let (topic, index) = word.trim_end_matches([',', '.', ':']).rsplit_once('-')?;
        index.parse::<i32>().ok().filter(|_| !topic.is_empty()).map(|_| topic)
    })
}

#[cfg(test)]
mod tests {
    use super::topics_in;

    #[test]
    fn topics_are_found_wherever_a_partition_is_named() {
        let reason = "Member app-1 gets 9 records/s. A key brings -5 to a.b-c-0, and x-12. Run \
                      `carril route create --hot-rate 7` on y-3";
        assert_eq!(topics_in(reason).collect::<Vec<_>>(), ["a.b-c", "x", "y"]);
    }
}
