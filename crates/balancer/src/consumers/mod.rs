//! Takes partitions from the members of a group that fall behind.
//!
//! A [`Planner`] is shown its group about once a second. It follows each member's lag from commit
//! to commit (`track`), learns what members can handle (`capacity`), looks for the fewest moves
//! that relieve those that fall behind (`search`), and keeps one plan from chasing another
//! (`restraint`).

mod capacity;
mod curve;
mod explain;
mod hot_key;
mod layout;
mod observation;
mod restraint;
mod search;
mod track;

use std::collections::BTreeMap;
use std::time::Duration;

use carril_metadata::Decision;
use carril_wire::Timestamp;

use capacity::Ability;
use explain::{Abstention, Report};
pub use hot_key::HotKey;
use layout::Layout;
pub use observation::{Coupling, Member, Observation, Reading, Tuning};
use restraint::Restraint;
use track::{Standing, Track};

/// After a longer gap between observations, what happened in it is unknown.
const MAX_GAP: Duration = Duration::from_secs(8);

/// What is remembered of one group. Its size follows the group's members and partitions.
#[derive(Debug, Default)]
pub struct Planner {
    /// The generation and the time of the last complete observation.
    seen: Option<(i32, Timestamp)>,
    /// In the order of the observation's members, and only since the last rebalance.
    tracks: Vec<Track>,
    /// By member id.
    abilities: BTreeMap<String, Ability>,
    restraint: Restraint,
}

/// The answer to one observation.
#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    /// A move or an abstention. It takes effect only through [`Planner::carried_out`].
    pub decision: Decision,
    pub health: Health,
    /// In the order of the observation's members.
    pub gauges: Vec<Gauge>,
    /// The measure of the decision's effect, as it is now. `None` until each member has shown it.
    pub lag: Option<f64>,
    /// One that overloads its member, whatever the decision is.
    pub hot_key: Option<HotKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// Every member keeps up.
    Good,
    /// It is too early to say.
    Unclear,
    /// A member will not catch up as things are.
    Bad,
}

/// One member's figures, in records and records a second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gauge {
    pub arrivals: f64,
    pub consumed: f64,
    pub lag: f64,
}

/// A member with what is known of it.
#[derive(Clone, Copy)]
struct Assessed<'a> {
    member: &'a Member<'a>,
    track: &'a Track,
    standing: Standing,
}

impl Planner {
    pub fn observe(&mut self, seen: &Observation, tuning: Tuning) -> Judgement {
        if !seen.is_settled {
            self.seen = None;
            return self.blind(seen, tuning, &Abstention::Rebalancing);
        }
        if !seen.is_complete() {
            return self.blind(seen, tuning, &Abstention::MissingSamples);
        }
        self.follow(seen, tuning);
        self.learn(seen, tuning);
        let assessed = seen.members.iter().zip(&self.tracks).map(|(member, track)| Assessed {
            member,
            track,
            standing: track.standing(tuning),
        });
        let members: Vec<_> = assessed.collect();
        self.restraint.review(seen.now, &members, tuning);

        let gauges: Vec<_> = self.tracks.iter().map(|track| track.gauge(tuning)).collect();
        let report = Report { seen, tuning, gauges: &gauges };
        let (decision, health) = match self.plan(seen, &members, tuning) {
            Ok(layout) => (report.moves(&layout), Health::Bad),
            Err(abstention) => (report.abstention(&abstention), abstention.health()),
        };
        let is_known = members.iter().all(|each| each.standing != Standing::Unknown);
        let lag = is_known.then(|| report.lag());
        Judgement { decision, health, gauges, lag, hot_key: self.hot_key(&members, tuning) }
    }

    /// Tells of moves that were made, by this planner or by an earlier one of the group.
    pub fn carried_out(&mut self, decision: &Decision, tuning: Tuning) {
        let partitions = self.tracks.iter().flat_map(Track::partitions);
        let rates = partitions.map(|each| ((each.topic.as_str(), each.index), each.arrivals()));
        self.restraint.carried_out(decision, &rates.collect(), tuning);
    }

    fn blind(&self, seen: &Observation, tuning: Tuning, abstention: &Abstention) -> Judgement {
        let gauges: Vec<_> = seen.members.iter().map(Member::rough_gauge).collect();
        let decision = Report { seen, tuning, gauges: &gauges }.abstention(abstention);
        // Samples that stay away are a trouble only if they keep a member from being helped.
        let was_failing = self.seen.is_some_and(|(_, at)| seen.now - at > MAX_GAP)
            && self.tracks.iter().any(|track| track.standing(tuning).is_behind());
        let health = if was_failing { Health::Bad } else { Health::Unclear };
        Judgement { decision, health, gauges, lag: None, hot_key: None }
    }

    fn follow(&mut self, seen: &Observation, tuning: Tuning) {
        let is_unbroken = self.is_continued_by(seen);
        self.seen = Some((seen.generation, seen.now));
        if !is_unbroken {
            self.tracks = seen.members.iter().map(|member| Track::new(seen.now, member)).collect();
            return;
        }
        for (track, member) in self.tracks.iter_mut().zip(&seen.members) {
            if track.advance(seen.now, member, tuning).is_err() {
                *track = Track::new(seen.now, member);
                self.restraint.offsets_jumped(seen.now);
            }
        }
    }

    fn is_continued_by(&self, seen: &Observation) -> bool {
        let is_next = |(generation, at)| generation == seen.generation && seen.now - at <= MAX_GAP;
        self.seen.is_some_and(is_next)
            && self.tracks.len() == seen.members.len()
            && self.tracks.iter().zip(&seen.members).all(|(track, member)| track.is_of(member))
    }

    fn learn(&mut self, seen: &Observation, tuning: Tuning) {
        let mut earlier = std::mem::take(&mut self.abilities);
        for (member, track) in seen.members.iter().zip(&self.tracks) {
            let known = earlier.remove_entry(member.id);
            let (id, mut ability) = known.unwrap_or_else(|| (member.id.into(), Ability::default()));
            ability.learn(seen.now, track, tuning);
            self.abilities.insert(id, ability);
        }
    }

    fn hot_key(&self, members: &[Assessed], tuning: Tuning) -> Option<HotKey> {
        let overloaded = members.iter().filter(|each| each.standing == Standing::Overloaded);
        let mut partitions = overloaded.flat_map(|each| each.track.partitions()).peekable();
        partitions.peek()?;
        HotKey::among(partitions, capacity::estimate(members, &self.abilities, tuning).into_iter())
    }

    fn plan<'a>(
        &self,
        seen: &Observation,
        members: &[Assessed<'a>],
        tuning: Tuning,
    ) -> Result<Layout<'a>, Abstention> {
        if !members.iter().any(|each| each.standing == Standing::Overloaded) {
            return Err(Abstention::without_overload(members));
        }
        self.restraint.allows_plan(seen.now, tuning)?;
        if members.iter().all(|each| each.standing.is_behind()) {
            return Err(Abstention::EveryoneLags);
        }
        let capacities = capacity::estimate(members, &self.abilities, tuning);
        let mut layout = Layout::new(members, &capacities, seen.coupling, &self.restraint);
        search::relieve_overloaded(&mut layout);
        if layout.moved().next().is_none() {
            return Err(Abstention::without_moves(&layout));
        }
        Ok(layout)
    }
}
