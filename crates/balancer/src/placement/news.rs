//! Picks the advice and the abstentions that belong in the history.

use carril_metadata::{Decision, Image, Subject, Verdict};

/// A problem that returns after this many rounds without any is a new one.
const FORGETTING_ROUNDS: u32 = 30;

#[derive(Clone, Default)]
pub(super) struct News {
    /// The problem of the round before.
    previous: Option<(Verdict, String)>,
    sound_rounds: u32,
}

impl News {
    /// Takes each round's decision, if that names a problem. A problem is news once it has lasted
    /// two rounds, unless the history's last word is the same.
    pub fn is_news(&mut self, image: &Image, problem: Option<&Decision>) -> bool {
        let gist = |decision: &Decision| (decision.verdict, decision.cause.clone());
        let before = std::mem::replace(&mut self.previous, problem.map(gist));
        if problem.is_none() {
            self.sound_rounds = self.sound_rounds.saturating_add(1);
        }
        if problem.is_none() || before != self.previous {
            return false;
        }
        let is_forgotten = std::mem::take(&mut self.sound_rounds) >= FORGETTING_ROUNDS;
        let last = image.history().iter().rev().find(|(_, last)| last.subject == Subject::Nodes);
        is_forgotten || last.map(|(_, last)| gist(last)) != self.previous
    }
}
