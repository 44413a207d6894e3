//! Records what the balancer decides.

use carril_metadata::{Decision, Duty, Record};
use carril_wire::Refusal;

use crate::{Draft, EndFill, Measure, SetDuty, lookup};

impl Draft<'_> {
    pub(crate) fn note(&mut self, decision: Decision) -> u64 {
        let id = self.image.history().next_id();
        self.record(Record::Decided(id, Box::new(decision.abridged())));
        id
    }

    pub(crate) fn measure(&mut self, Measure { decision, measurement }: Measure) {
        if self.image.history().get(decision).is_some_and(|known| known.measured.is_none()) {
            self.record(Record::Measured(decision, measurement));
        }
    }

    pub(crate) fn end_fill(&mut self, EndFill(node): EndFill) -> Result<(), Refusal> {
        let duty = self.image.duty(node).filter(|duty| *duty != Duty::Fill);
        self.set_duty(SetDuty { node, duty })
    }

    pub(crate) fn set_duty(&mut self, SetDuty { node, duty }: SetDuty) -> Result<(), Refusal> {
        lookup::node(&self.image, node)?;
        if self.image.duty(node) != duty {
            self.record(Record::Duty(node, duty));
        }
        Ok(())
    }
}
