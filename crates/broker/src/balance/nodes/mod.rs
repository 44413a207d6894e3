//! Runs the placement planner on the controller.
//!
//! All that must outlive a controller is in the metadata: the moves in flight, the duties of nodes
//! and the history. The next one only has to watch the load for a few rounds.

use std::sync::Arc;
use std::time::Duration;

use carril_balancer::placement::{Plan, Planner, Round, Step};
use carril_controller::{Command, EndFill, Measure, Note, Outcome, Relocate, Relocation};
use carril_disk::blocking;
use carril_metadata::settings::BalanceMode;
use carril_metadata::{Decision, Move};
use carril_wire::Refusal;
use tokio::time::{Instant, timeout};

use crate::Broker;
use crate::latest::Latest;

/// A plan from reports that are older than this is dropped, as after a freeze of this node.
const MAX_REPORT_AGE: Duration = Duration::from_secs(10);

/// What the daemon remembers from one round to the next.
#[derive(Default)]
pub(crate) struct NodeBalancer {
    planner: Latest<Planner>,
    /// However many ask, one dry run at a time takes memory and a thread.
    dry_run: tokio::sync::Mutex<()>,
}

impl Broker {
    /// Runs for as long as this node is the controller, and is dropped when that ends.
    pub(crate) async fn balance_nodes(self: &Arc<Self>) {
        self.node_balancer.planner.set(Planner::default());
        loop {
            self.await_round().await;
            if self.has_balancing_to_do() {
                self.balance_once().await;
            } else {
                // What it knows would be old by the next round.
                self.node_balancer.planner.set(Planner::default());
            }
        }
    }

    /// What the daemon would do now, and why. `None` if this node is not the controller.
    pub(crate) async fn node_outlook(self: &Arc<Self>) -> Option<Decision> {
        self.controller().filter(|controller| *controller == self.me.id)?;
        let _turn = self.node_balancer.dry_run.lock().await;
        Some(self.plan_placement().await.1.decision)
    }

    async fn await_round(&self) {
        let view = self.views.wait_for(|view| view.image.nodes().nth(1).is_some()).await;
        let interval = view.settings.balance_interval;
        _ = timeout(interval, self.views.wait_for(|v| v.settings.balance_interval != interval))
            .await;
    }

    fn has_balancing_to_do(&self) -> bool {
        let view = self.view();
        let is_on = view.settings.balance_mode != BalanceMode::Off;
        self.peers.outdated().is_none_or(|oldest| oldest.format >= 2)
            && (is_on || Planner::has_loose_ends(&view.image))
    }

    async fn balance_once(self: &Arc<Self>) {
        let (began, mode) = (Instant::now(), self.view().settings.balance_mode);
        let (mut planner, plan) = self.plan_placement().await;
        if began.elapsed() < MAX_REPORT_AGE && mode == self.view().settings.balance_mode {
            self.keep_records(&plan).await;
            if !plan.steps.is_empty() && self.carry_out(&plan).await {
                planner.carried_out(&plan, self.services.clock.steady());
            }
        }
        self.node_balancer.planner.set(planner);
    }

    /// A round of a copy of the planner. It runs on another thread: this one sends heartbeats.
    async fn plan_placement(self: &Arc<Self>) -> (Planner, Plan) {
        let reports = self.load_reports().await;
        let (image, settings) = (self.image(), self.view().settings.clone());
        let (startup, planner) = (self.startup.clone(), self.node_balancer.planner.get());
        let (now, time_of_day) = (self.services.clock.steady(), self.time_of_day());
        blocking(self.disk(), move || {
            let (image, startup, settings, reports) = (&*image, &startup, &*settings, &reports);
            let mut planner = Planner::clone(&planner);
            let plan = planner.round(Round { image, startup, settings, reports, now, time_of_day });
            (planner, plan)
        })
        .await
    }

    /// What is lost here comes up again in the next round.
    async fn keep_records(&self, plan: &Plan) {
        let measure = |&(decision, measurement)| Measure { decision, measurement }.into();
        let mut commands: Vec<Command> = plan.measured.iter().map(measure).collect();
        commands.extend(plan.filled.iter().map(|node| EndFill(*node).into()));
        if plan.is_news {
            let Decision { cause, reason, .. } = &plan.decision;
            tracing::info!(cause, reason, "the balancer makes no move");
            commands.push(Note(Box::new(plan.decision.clone())).into());
        }
        if !commands.is_empty() {
            self.decide(commands).await;
        }
    }

    /// Returns whether the moves are known to be made.
    async fn carry_out(self: &Arc<Self>, plan: &Plan) -> bool {
        let image = self.image();
        let deposes = |step: &&Step| {
            let leader = image.partition(step.partition).and_then(|partition| partition.leader);
            leader != step.replicas.first().copied()
        };
        let handovers: Vec<_> = plan.steps.iter().filter(deposes).map(|s| s.partition).collect();
        if !self.prepare_handovers(handovers).await {
            tracing::warn!("a leader is not ready to hand over; the balancer will plan again");
            return false;
        }
        match self.relocate(plan).await {
            Some(Ok(Outcome::Relocate(number))) => {
                log_moves(number, &plan.decision);
                true
            }
            Some(Err(refusal)) => {
                tracing::debug!(%refusal, "the balancer's plan came too late");
                false
            }
            _ => false,
        }
    }

    async fn relocate(&self, plan: &Plan) -> Option<Result<Outcome, Refusal>> {
        let relocation = |Step { partition, partition_epoch, replicas }| Relocation {
            partition,
            partition_epoch,
            replicas,
        };
        let steps = plan.steps.iter().cloned().map(relocation).collect();
        let call = Relocate { decision: Box::new(plan.decision.clone()), steps };
        self.decide(vec![call.into()])
            .await?
            .map_or_else(|e| Some(Err(e)), |mut d| d.outcomes.pop())
    }
}

fn log_moves(decision: u64, Decision { cause, reason, moves, unlisted_moves, .. }: &Decision) {
    let count = moves.len() + unlisted_moves;
    tracing::info!(decision, cause, moves = count, reason, "the balancer moves partitions");
    for Move { kind, topic, partition, from, to, .. } in moves {
        tracing::info!(decision, ?kind, topic, partition, from, to, "a partition moves");
    }
}
