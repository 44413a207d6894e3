//! A route, and how far it has come in each partition of its source.
//!
//! The encoding is positional, so these types never change. They hold hashes of keys, never keys.

use carril_wire::{LeaderEpoch, Offset, TopicId};
use serde::{Deserialize, Serialize};

use crate::Image;

/// Copies one topic into another that it created. The target's id is also the route's: a route
/// that is created again under the same name has another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    pub name: String,
    pub source: RouteEnd,
    pub target: RouteEnd,
    pub mode: RouteMode,
    pub start: RouteStart,
    /// The target's partitions.
    pub lanes: u16,
    /// The records a second above which a key is spread.
    pub hot_rate: u32,
    pub pause: Option<Pause>,
}

/// One life of a topic. The name outlasts it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RouteEnd {
    pub id: TopicId,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RouteMode {
    /// Each key has one lane.
    Fanout,
    /// A key has several while it is hot.
    Spread,
}

/// Where a route began in the partitions that its source had then.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RouteStart {
    Earliest,
    Latest,
}

/// Why a route stands still.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pause {
    Operator,
    UncleanSource {
        partition: i32,
    },
    UncleanTarget {
        partition: i32,
    },
    /// The source's records from `next` up to `start` were removed before they were routed.
    Overtaken {
        partition: i32,
        next: Offset,
        start: Offset,
    },
    /// The source lost its records from `end` up to `routed`, and gives their offsets to others.
    SourceLost {
        partition: i32,
        end: Offset,
        routed: Offset,
    },
    /// The target lost records that cannot be routed again.
    TargetLost {
        partition: i32,
    },
    SourceDeleted,
    TargetDeleted,
}

/// What it takes to end a pause, the least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    Resume,
    SkipGap,
    Delete,
}

/// A route's state in one partition of its source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feed {
    /// Rises with every change to this struct; a leader's changes compare and set on it.
    pub revision: u64,
    /// Where the route began, or went on after the last gap.
    pub start: Offset,
    /// No replay begins before it.
    pub floor: Checkpoint,
    /// By key and then by offset. Those that end before the floor are gone.
    pub rules: Vec<Rule>,
    /// The first leader epoch that may have begun with records missing, until that is looked into.
    pub doubted: Option<LeaderEpoch>,
    /// An operator has agreed to go on past what is missing, once.
    pub may_skip: bool,
}

/// The target has every record of one source partition below `offset`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Rises when the source has lost routed records, since its offsets then mean other ones.
    pub era: u16,
    pub offset: Offset,
    /// Each lane's mark at the time, by which a later loss shows. Those left out are 0.
    pub marks: Vec<Offset>,
}

/// From an offset of the source on, the key with this hash has `width` lanes. With 1 it is home.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rule {
    pub key: u64,
    pub from: Offset,
    pub width: u16,
}

impl Route {
    pub const MAX_LANES: u16 = 1024;
    /// What the name of a route's consumer group starts with.
    pub const GROUP_PREFIX: &str = "carril.route.";

    /// The consumer group that shows its progress.
    pub fn group(&self) -> String {
        format!("{}{}", Self::GROUP_PREFIX, self.name)
    }

    /// Why it is paused and what to do, for people. `None` while it runs.
    pub fn why_paused(&self, image: &Image) -> Option<String> {
        let (pause, name) = (self.pause?, &self.name);
        let advice = match pause.remedy() {
            Remedy::Resume => format!("Go on with `carril route resume {name}`."),
            Remedy::SkipGap => {
                format!("To go on without them, run `carril route resume {name} --skip-gap`.")
            }
            Remedy::Delete => "Delete the route, and create another if you need one.".to_owned(),
        };
        Some(format!("{} {advice}", self.cause(pause, image)))
    }

    fn cause(&self, pause: Pause, image: &Image) -> String {
        let (source, target) = (&self.source.name, &self.target.name);
        let unclean = "had an unclean election, and may have lost records";
        let fate = |name| match image.topic_named(name) {
            Some(_) => "was deleted and re-created as another topic",
            None => "was deleted",
        };
        match pause {
            Pause::Operator => "An operator paused it.".to_owned(),
            Pause::UncleanSource { partition } => format!("Source {source}-{partition} {unclean}."),
            Pause::UncleanTarget { partition } => format!("Target {target}-{partition} {unclean}."),
            Pause::Overtaken { partition, next, start } => format!(
                "Retention, DeleteRecords or damage left a gap: offsets {next} to {} of source \
                 {source}-{partition} were removed before they were routed.",
                start.0 - 1
            ),
            Pause::SourceLost { partition, end, routed } => format!(
                "Source {source}-{partition} lost its records at offsets {end} to {} in an unclean \
                 stop or election, after the route had passed them.",
                routed.0 - 1
            ),
            Pause::TargetLost { partition } => format!(
                "Target {target}-{partition} lost records in an unclean stop or election, and they \
                 cannot be routed again."
            ),
            Pause::SourceDeleted => format!("Its source '{source}' {}.", fate(source)),
            Pause::TargetDeleted => format!("Its target '{target}' {}.", fate(target)),
        }
    }
}

impl Pause {
    pub fn remedy(self) -> Remedy {
        match self {
            Self::Operator | Self::UncleanSource { .. } | Self::UncleanTarget { .. } => {
                Remedy::Resume
            }
            Self::Overtaken { .. } | Self::SourceLost { .. } | Self::TargetLost { .. } => {
                Remedy::SkipGap
            }
            Self::SourceDeleted | Self::TargetDeleted => Remedy::Delete,
        }
    }

    /// A word for programs. It stays the same from release to release.
    pub fn word(self) -> &'static str {
        match self {
            Self::Operator => "operator",
            Self::UncleanSource { .. } | Self::UncleanTarget { .. } => "unclean_election",
            Self::Overtaken { .. } => "gap",
            Self::SourceLost { .. } => "source_lost_records",
            Self::TargetLost { .. } => "target_lost_records",
            Self::SourceDeleted => "source_deleted",
            Self::TargetDeleted => "target_deleted",
        }
    }
}

impl Checkpoint {
    /// Whether a replay from here needs no rule that is gone at that floor.
    pub fn supersedes(&self, floor: &Self) -> bool {
        self.era == floor.era && self.offset >= floor.offset
    }
}

impl Feed {
    pub const MAX_RULES: usize = 256;

    pub fn starting_at(start: Offset) -> Self {
        Self { start, floor: Checkpoint { offset: start, ..Default::default() }, ..Self::default() }
    }

    /// The last rule of each key that is not home.
    pub fn spread(&self) -> impl Iterator<Item = &Rule> {
        let by_key = self.rules.chunk_by(|a, b| a.key == b.key);
        by_key.filter_map(<[Rule]>::last).filter(|rule| rule.width > 1)
    }

    /// Adds a rule that starts where nothing has been routed yet. Any that start later came from a
    /// leader whose log was cut, and give way.
    pub fn add_rule(&mut self, rule: Rule) {
        self.rules.retain(|other| other.key != rule.key || other.from < rule.from);
        self.rules.insert(self.rules.partition_point(|other| *other < rule), rule);
    }

    /// Sets the floor, and drops the rules that no replay from there can need.
    pub fn set_floor(&mut self, floor: Checkpoint) {
        let needed = self.rules.chunk_by(|a, b| a.key == b.key).flat_map(|rules| {
            let begun = rules.partition_point(|rule| rule.from <= floor.offset);
            let is_spread = rules[..begun].last().is_some_and(|rule| rule.width > 1);
            &rules[begun - usize::from(is_spread)..]
        });
        (self.rules, self.floor) = (needed.copied().collect(), floor);
    }
}
