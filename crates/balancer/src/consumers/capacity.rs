//! How many records a second each member can handle: measured where it has been behind, and
//! guessed from its peers elsewhere.

use std::collections::BTreeMap;
use std::time::Duration;

use carril_wire::Timestamp;

use super::track::Track;
use super::{Assessed, Tuning};

const MEMORY: Duration = Duration::from_secs(30 * 60);
/// A member that handles this many times more than another is of a faster kind.
const FASTER: f64 = 1.25;
/// What is assumed of a member that keeps up, in times its traffic: always, and as a guess when
/// the measured members are no guide to it.
const SAFE_HEADROOM: f64 = 1.1;
const GUESSED_HEADROOM: f64 = 1.5;
/// Keeps loads finite.
const MIN_CAPACITY: f64 = 0.001;

/// What one member has shown, and when. It outlasts rebalances.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Ability {
    /// Its pace when it was last behind.
    measured: Option<(f64, Timestamp)>,
    /// The most that it has kept up with since.
    carried: Option<(f64, Timestamp)>,
}

/// In records a second.
#[derive(Clone, Copy, Debug)]
pub(super) struct Capacity {
    pub assumed: f64,
    pub proven: f64,
}

impl Capacity {
    pub fn has_outdone(self, other: Self) -> bool {
        self.proven > FASTER * other.assumed
    }
}

impl Ability {
    pub fn learn(&mut self, now: Timestamp, track: &Track, tuning: Tuning) {
        self.measured.take_if(|(_, at)| now - *at > MEMORY);
        self.carried.take_if(|(_, at)| now - *at > MEMORY);
        if let Some(pace) = track.pace(tuning) {
            *self = Self { measured: Some((pace, now)), carried: None };
        } else if let Some(rate) = track.carried(tuning).filter(|rate| *rate >= self.carried()) {
            self.carried = Some((rate, now));
        }
    }

    fn measured(self) -> Option<f64> {
        self.measured.map(|(pace, _)| pace)
    }

    fn carried(self) -> f64 {
        self.carried.map_or(0.0, |(rate, _)| rate)
    }

    fn capacity(self, guess: f64) -> Capacity {
        let assumed = self.measured().unwrap_or(guess).max(SAFE_HEADROOM * self.carried());
        let proven = self.measured().unwrap_or(0.0).max(self.carried());
        Capacity { assumed: assumed.max(MIN_CAPACITY), proven }
    }
}

/// In the order of `members`.
pub(super) fn estimate(
    members: &[Assessed],
    abilities: &BTreeMap<String, Ability>,
    tuning: Tuning,
) -> Vec<Capacity> {
    let of = |each: &Assessed| abilities.get(each.member.id).copied().unwrap_or_default();
    let abilities: Vec<_> = members.iter().map(of).collect();
    let is_lasting = members.iter().any(|each| each.track.behind_for() >= tuning.horizon());
    let measured: Vec<_> = abilities.iter().filter_map(|ability| ability.measured()).collect();
    let unmeasured = abilities.iter().filter(|ability| ability.measured.is_none());
    let carried = median(unmeasured.map(|ability| ability.carried()).collect());

    // Members usually run the same code, so those that carry about what another cannot are
    // presumed to be at their limit too. Only if it stays alone in lagging is it the odd one.
    let is_alone = is_lasting && measured.len() == 1;
    let typical = median(measured);
    let are_faster = is_alone || carried > FASTER * typical;
    let guess = if are_faster { typical.max(GUESSED_HEADROOM * carried) } else { typical };
    abilities.iter().map(|ability| ability.capacity(guess)).collect()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}
