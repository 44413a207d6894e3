//! One round over the groups: which are watched, and what the leaders are asked about them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_groups::{Release, Survey, Surveyed};
use carril_metadata::settings::{AssignmentMode, GroupSettings};
use carril_wire::Timestamp;
use tokio::task::yield_now;

use super::chronicle::{Chronicle, pasts};
use super::coverage::Bar;
use super::sighting::{self, Sighting};
use super::steward::{Case, Steward, Turn};
use crate::balance::{GroupOutlook, RouteAdvice};
use crate::{Broker, View};

const PAUSE: Duration = Duration::from_secs(1);
/// With no group to watch, or with very many.
const LONG_PAUSE: Duration = Duration::from_secs(4);
/// A group is watched for this long after its last commit.
const ACTIVE_FOR: Duration = Duration::from_secs(600);
/// A group may be missing from a few surveys, while its coordinator reloads or has too much to tell.
const FORGET_AFTER: Duration = Duration::from_secs(30);
/// In [`sighting::cost`]: of all watched groups, and of those that share a question to the leaders.
const MAX_COST: usize = 400_000;
const BATCH_COST: usize = 20_000;
const MAX_OUTLOOKS: usize = 1000;
const MAX_ADVICE: usize = 20;

pub(super) struct Watcher {
    broker: Arc<Broker>,
    chronicle: Chronicle,
    groups: BTreeMap<String, Watched>,
    /// The sum of the groups' costs.
    cost: usize,
}

pub(super) struct Round {
    pub findings: Findings,
    pub pause: Duration,
}

#[derive(Default)]
pub(super) struct Findings {
    /// Those that lag most first.
    pub outlooks: Vec<GroupOutlook>,
    pub advice: Vec<RouteAdvice>,
}

#[derive(Default)]
struct Watched {
    cost: usize,
    seen_at: Timestamp,
    steward: Steward,
}

impl Watcher {
    pub fn new(broker: Arc<Broker>) -> Self {
        Self { chronicle: Chronicle::new(broker.clone()), broker, groups: BTreeMap::new(), cost: 0 }
    }

    pub async fn round(&mut self) -> Round {
        let (batches, mut findings) = (self.survey().await, Findings::default());
        for batch in &batches {
            self.judge(batch, &mut findings).await;
            findings.outlooks.sort_by_cached_key(|outlook| Reverse(outlook.lag()));
            findings.outlooks.truncate(MAX_OUTLOOKS);
            findings.advice.truncate(MAX_ADVICE);
        }
        let pause = match batches.len() {
            0 => LONG_PAUSE,
            count => LONG_PAUSE.min(PAUSE * count as u32),
        };
        Round { findings, pause }
    }

    /// The groups to judge now, in batches.
    async fn survey(&mut self) -> Vec<Vec<Case>> {
        let now = self.broker.services.clock.steady();
        let since = Timestamp(now.0 - ACTIVE_FOR.as_millis() as i64);
        let answers = self.broker.each_coordinator(Survey { since }).await;
        self.groups.retain(|_, watched| now - watched.seen_at < FORGET_AFTER);
        self.cost = self.groups.values().map(|watched| watched.cost).sum();

        let (view, mut total) = (self.broker.view(), 0);
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        for group in answers.into_iter().flatten().flatten() {
            if let Some(case) = self.admit(now, group, &view) {
                total += sighting::cost(&case.group);
                batches.entry(total / BATCH_COST).or_default().push(case);
            }
            tokio::task::consume_budget().await;
        }
        batches.into_values().collect()
    }

    fn admit(&mut self, now: Timestamp, group: Surveyed, view: &View) -> Option<Case> {
        let (id, overrides) = (&group.group_id, view.image.group_overrides(&group.group_id));
        let mode = GroupSettings::resolve(&self.broker.startup, &view.image, overrides).assignment;
        let bar = Bar::of(mode, &group.roster);
        if bar.is_some() && group.roster.is_steered {
            // It is queued at once, and asked again next round if it fails.
            drop(self.broker.group(Release { group_id: id.clone() }));
        }
        let cost = sighting::cost(&group);
        let total = self.cost - self.groups.get(id).map_or(0, |watched| watched.cost) + cost;
        if mode == AssignmentMode::Off || group.roster.seats.is_empty() || total > MAX_COST {
            return None;
        }
        let watched = self.groups.entry(id.clone()).or_default();
        (self.cost, watched.cost, watched.seen_at) = (total, cost, now);
        Some(Case { group, bar })
    }

    async fn judge(&mut self, cases: &[Case], Findings { outlooks, advice }: &mut Findings) {
        let view = self.broker.view();
        let sightings =
            cases.iter().map(|case| Sighting { group: &case.group, image: &view.image });
        let sightings: Vec<_> = sightings.collect();
        let mut positions = Vec::new();
        sightings.iter().for_each(|sighting| positions.extend(sighting.positions()));
        let now = self.broker.services.clock.steady();
        let mut backlogs = self.broker.backlogs(&positions).await.into_iter();

        let mut pasts = pasts(&view.image);
        for (case, sighting) in cases.iter().zip(sightings) {
            let seen = sighting.observation(now, &mut backlogs);
            let past = pasts.remove(seen.group_id).unwrap_or_default();
            let Some(watched) = self.groups.get_mut(seen.group_id) else { continue };
            let turn = Turn { broker: &self.broker, chronicle: &mut self.chronicle, case, past };
            let (judgement, route) = watched.steward.attend(&seen, turn).await;
            advice.extend(route);
            outlooks.push(sighting::outlook(&case.group, judgement, case.bar.is_none()));
            yield_now().await;
        }
    }
}
