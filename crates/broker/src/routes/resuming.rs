//! Finds out where a worker stands, at its start and after every surprise.

use carril_controller::Amendment;
use carril_metadata::Checkpoint;
use carril_router::{Findings, Verdict};
use carril_wire::{LeaderEpoch, Offset, Refusal};

use super::copier::Copier;
use super::worker::{Alarm, Job, Orders};
use crate::backoff::Backoff;
use crate::replica::Extent;

impl Job<'_> {
    pub async fn keep_copying(self) {
        let mut backoff = Backoff::default();
        loop {
            let copied = self.offset();
            let Err(refusal) = self.attempt().await else { continue };
            self.note_hindrance(&refusal);
            if self.offset() != copied {
                backoff = Backoff::default();
            }
            backoff.wait().await;
        }
    }

    fn offset(self) -> Option<Offset> {
        Option::as_ref(&self.worker.progress.get()).map(|progress| progress.offset)
    }

    /// Copies until something changes, or else takes one step towards copying.
    async fn attempt(self) -> Result<(), Refusal> {
        let recalled = self.recall().await;
        let orders = self.orders().await;
        if orders.route.pause.is_some() {
            self.stand_by(&orders, recalled?).await;
            return Ok(());
        }
        let (feed, known) = (orders.feed(), recalled.as_ref().ok().and_then(Option::as_ref));
        let verdict = self.judge(&orders, known).await?;
        self.announce(&orders, known, &verdict);
        let amendment = match verdict {
            Verdict::Go(from) if feed.doubted.is_none() && !feed.may_skip => {
                return Copier::new(self, &orders, from).run().await;
            }
            Verdict::Go(from) => Amendment::Restart(from),
            Verdict::Skip(to) => Amendment::Skip(to),
            Verdict::Pause(pause) => Amendment::Pause(pause),
        };
        // The floor will do for a replay, but the group's checkpoint could change any other verdict.
        recalled?;
        self.amend(&orders, amendment).await;
        Ok(())
    }

    async fn stand_by(self, orders: &Orders, known: Option<Checkpoint>) {
        let floor = &orders.feed().floor;
        let known = known.filter(|known| known.supersedes(floor));
        self.worker.progress.set(Some(known.unwrap_or_else(|| floor.clone())));
        self.worker.figures.lock().hindrance = None;
        self.broker.views.after(&orders.view).await;
    }

    async fn judge(
        self,
        orders: &Orders,
        checkpoint: Option<&Checkpoint>,
    ) -> Result<Verdict, Refusal> {
        let (feed, marks) = (orders.feed(), &self.probe(orders).await?);
        let latest =
            checkpoint.filter(|known| known.supersedes(&feed.floor)).unwrap_or(&feed.floor);
        let log_start = self.worker.replica.start_for(self.worker.epoch, latest.offset)?;
        let intact_end = self.intact_end(feed.doubted, self.extent(&Alarm::new())?)?;
        let source = self.worker.index();
        Ok(Findings { source, feed, checkpoint, marks, log_start, intact_end }.verdict())
    }

    /// From a doubted epoch on, the source may have given the offsets of lost records to others.
    fn intact_end(self, doubted: Option<LeaderEpoch>, extent: Extent) -> Result<Offset, Refusal> {
        let Some(doubted) = doubted else { return Ok(extent.end) };
        let before = LeaderEpoch(doubted.0 - 1);
        let found = self.worker.replica.epoch_end(before, Some(self.worker.epoch))?;
        Ok(found.map_or(extent.end, |(_, end)| end))
    }

    fn announce(self, orders: &Orders, known: Option<&Checkpoint>, verdict: &Verdict) {
        let (route, partition) = (orders.route.name.as_str(), self.worker.index());
        match verdict {
            Verdict::Skip(Checkpoint { offset, .. }) => {
                tracing::warn!(route, partition, %offset, "a route skips what is missing");
            }
            Verdict::Go(from)
                if known
                    .is_some_and(|known| known.offset > from.offset && known.era == from.era) =>
            {
                let offset = from.offset;
                tracing::warn!(route, partition, %offset, "a target lost records; routing them again");
            }
            Verdict::Go(_) | Verdict::Pause(_) => {}
        }
    }
}
