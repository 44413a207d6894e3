//! What a leader knows of one follower.

use carril_wire::{Incarnation, NodeId, Offset, Timestamp};

use crate::{Epochs, Position, Step, Ticket};

#[derive(Debug)]
pub(crate) struct Progress {
    pub node: NodeId,
    /// The run that the cluster knows as active, if any.
    pub active_as: Option<Incarnation>,
    /// The last report, and the run that made it.
    report: Option<(Incarnation, Position)>,
    /// The follower holds the leader's records below this offset.
    pub matched: Option<Offset>,
    /// When the oldest record that it lacks was appended, roughly.
    pub behind_since: Option<Timestamp>,
    /// The watermark waits for it although it is not in sync yet. Under a steady stream it would
    /// otherwise stay one round trip short of the watermark for ever.
    pub is_joining: bool,
    /// The watermark that it has acknowledged.
    pub told: Option<Offset>,
    pub in_flight: Option<Sent>,
}

/// The leader's state when a step left.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sent {
    pub ticket: Ticket,
    pub step: Step,
    pub at: Timestamp,
    pub end: Offset,
    pub watermark: Offset,
}

impl Progress {
    pub fn new(node: NodeId, now: Timestamp) -> Self {
        Self {
            node,
            active_as: None,
            report: None,
            matched: None,
            behind_since: Some(now),
            is_joining: false,
            told: None,
            in_flight: None,
        }
    }

    pub fn next_step(&self, log: &impl Epochs) -> Step {
        self.report.map_or(Step::Probe, |(_, position)| Step::toward(log, position))
    }

    pub fn start(&self) -> Option<Offset> {
        self.report.map(|(_, position)| position.start)
    }

    /// Whether it lacks records, or has yet to say where it stands.
    pub fn needs_records(&self, end: Offset) -> bool {
        self.report.is_none() || self.matched != Some(end)
    }

    /// Its run, if that is the one that the cluster knows as active.
    pub fn current_run(&self) -> Option<Incarnation> {
        self.report.map(|(run, _)| run).filter(|run| self.active_as == Some(*run))
    }

    /// Takes the answer to `sent`. Returns whether the follower has all that the leader had then.
    pub fn heard(
        &mut self,
        sent: Sent,
        report: (Incarnation, Position),
        log: &impl Epochs,
    ) -> bool {
        self.report = Some(report);
        self.matched = match self.next_step(log) {
            Step::Append { after } => Some(after.end),
            _ => None,
        };
        // A log that has grown may have done so by a late step, and then ignored this one.
        self.told = (sent.step == Step::Append { after: report.1.last }).then_some(sent.watermark);
        let has_caught_up = self.matched >= Some(sent.end);
        if self.matched == Some(log.position().last.end) {
            self.behind_since = None;
        } else if has_caught_up || self.behind_since.is_none() {
            self.behind_since = Some(sent.at);
        }
        has_caught_up
    }

    /// Makes the next step a probe.
    pub fn doubt(&mut self) {
        self.report = None;
        self.in_flight = None;
        self.is_joining = false;
    }
}
