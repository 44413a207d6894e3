//! Acts on what one group's planner decides, and accounts for it in the history.

use std::time::Duration;

use carril_balancer::consumers::{Health, Judgement, Observation, Planner, Tuning};
use carril_groups::Surveyed;
use carril_metadata::{Decision, Verdict};
use carril_wire::Timestamp;

use super::chronicle::{Chronicle, Past};
use super::coverage::Bar;
use super::sighting;
use crate::Broker;
use crate::balance::RouteAdvice;

const MEASURE_AGAIN_AFTER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Steward {
    planner: Option<Planner>,
    /// The cause that the history has for the present trouble.
    complaint: Option<String>,
    complained_at: Timestamp,
    measured_at: Timestamp,
}

/// A watched group in one round.
pub(super) struct Case {
    pub group: Surveyed,
    pub bar: Option<Bar>,
}

pub(super) struct Turn<'a> {
    pub broker: &'a Broker,
    pub chronicle: &'a mut Chronicle,
    pub case: &'a Case,
    pub past: Past<'a>,
}

impl Steward {
    /// The planner keeps the steady clock, as commits do. What leaves here has the time of day.
    pub async fn attend(
        &mut self,
        seen: &Observation<'_>,
        mut turn: Turn<'_>,
    ) -> (Judgement, Option<RouteAdvice>) {
        let settings = turn.broker.view().settings.clone();
        let tuning =
            Tuning { min_lag: settings.assignment_min_lag, cooldown: settings.assignment_cooldown };
        let planner = self.planner.get_or_insert_with(|| turn.recall(seen.now, tuning));
        let mut judgement = planner.observe(seen, tuning);
        let advice = turn.advise(&mut judgement);
        let bar = turn.case.bar.or(settings.balance_paused.then_some(Bar::Paused));
        let decision = &mut judgement.decision;
        match (decision.verdict, bar) {
            (Verdict::Move, Some(bar)) => bar.turn_into_advice(decision),
            (Verdict::Move, None) if turn.steer(decision).await => {
                planner.carried_out(decision, tuning);
                turn.chronicle
                    .note(&Decision { at: turn.broker.time_of_day(), ..decision.clone() });
            }
            _ => {}
        }
        decision.at = turn.broker.time_of_day();
        self.complain(seen.now, &judgement, &mut turn, tuning);
        self.measure(seen.now, &judgement, &turn, tuning);
        (judgement, advice)
    }

    /// The history hears of a trouble once, and again only when its cause changes.
    fn complain(&mut self, now: Timestamp, judgement: &Judgement, turn: &mut Turn, tuning: Tuning) {
        let Judgement { decision, health, .. } = judgement;
        if *health == Health::Good || decision.verdict == Verdict::Move {
            self.complaint = None;
        } else if *health == Health::Bad
            && self.complaint.as_ref() != Some(&decision.cause)
            && now - self.complained_at >= tuning.horizon()
            && turn.chronicle.complain(now, decision)
        {
            (self.complaint, self.complained_at) = (Some(decision.cause.clone()), now);
        }
    }

    /// What is due comes from the history, so it does not matter which node decided it.
    fn measure(&mut self, now: Timestamp, judgement: &Judgement, turn: &Turn, tuning: Tuning) {
        let Some(lag) = judgement.lag.filter(|_| now - self.measured_at >= MEASURE_AGAIN_AFTER)
        else {
            return;
        };
        for (decision, at) in &turn.past.unmeasured {
            if turn.broker.time_of_day() - *at >= tuning.horizon() {
                turn.chronicle.measure(*decision, lag);
                self.measured_at = now;
            }
        }
    }
}

impl Turn<'_> {
    /// A planner that knows which partitions must still stay where they were moved.
    fn recall(&self, now: Timestamp, tuning: Tuning) -> Planner {
        let mut planner = Planner::default();
        for &plan in &self.past.moves {
            let age = self.broker.time_of_day() - plan.at;
            if age < tuning.cooldown {
                let at = Timestamp(now.0.saturating_sub(age.as_millis() as i64));
                planner.carried_out(&Decision { at, ..plan.clone() }, tuning);
            }
        }
        planner
    }

    /// Adds the route that would help, if one would, to the decision's reason.
    fn advise(&self, Judgement { decision, hot_key, .. }: &mut Judgement) -> Option<RouteAdvice> {
        let (group, startup) = (&self.case.group.group_id, self.broker.startup());
        let advice = RouteAdvice::of(group, hot_key.as_ref()?, startup, &self.broker.image())?;
        decision.reason = format!("{} {}", decision.reason, advice.sentence());
        Some(advice)
    }

    /// Whether the coordinator took the plan. It refuses one that a rebalance has overtaken.
    async fn steer(&self, plan: &Decision) -> bool {
        let group = self.case.group.group_id.as_str();
        if let Err(refusal) = self.broker.group(sighting::steer(&self.case.group, plan)).await {
            tracing::debug!(group, %refusal, "a plan for a group was not carried out");
            return false;
        }
        for each in &plan.moves {
            tracing::info!(
                group,
                topic = each.topic,
                partition = each.partition,
                from = each.from,
                to = each.to,
                reason = each.reason,
                "moving a partition to another consumer"
            );
        }
        true
    }
}
