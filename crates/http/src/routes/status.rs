//! A route and its progress, as JSON.

use carril_broker::routes::{FeedStatus, RouteStatus};
use carril_metadata::{RouteMode, RouteStart};
use carril_wire::NodeId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    pub name: String,
    pub source: String,
    pub target: String,
    /// `fanout` or `spread`.
    pub mode: String,
    pub partitions: usize,
    /// `earliest` or `latest`.
    pub start: String,
    /// `None` under `fanout`.
    pub hot_rate: Option<u32>,
    /// `running` or `paused`.
    pub state: String,
    pub pause: Option<Pause>,
    /// The sums over `progress`, unless a part is unknown.
    pub lag_records: Option<u64>,
    pub records_per_s: Option<f32>,
    pub progress: Vec<Progress>,
    pub spread_keys: Vec<SpreadKey>,
    #[schemars(with = "Vec<i32>")]
    pub silent_nodes: Vec<NodeId>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RoutePause")]
pub struct Pause {
    /// A word for programs.
    pub cause: String,
    pub reason: String,
}

/// One partition of the source. Its figures are `None` while no leader knows them.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub partition: i32,
    /// The target has every record from `start_offset` up to `offset`.
    pub start_offset: i64,
    pub offset: Option<i64>,
    pub end_offset: Option<i64>,
    pub lag_records: Option<u64>,
    pub records_per_s: Option<f32>,
    /// What holds it up although the route is not paused.
    pub hindrance: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SpreadKey {
    /// Of the source.
    pub partition: i32,
    /// `None` if `carril.hot.keys` is off, or the caller may not read the source.
    pub key: Option<String>,
    pub width: u16,
    pub records_per_s: Option<f32>,
}

pub(super) const MODES: [(&str, RouteMode); 2] =
    [("fanout", RouteMode::Fanout), ("spread", RouteMode::Spread)];
pub(super) const STARTS: [(&str, RouteStart); 2] =
    [("earliest", RouteStart::Earliest), ("latest", RouteStart::Latest)];

fn word_for<T: PartialEq>(value: T, words: [(&str, T); 2]) -> String {
    words.into_iter().filter(|(_, each)| *each == value).map(|(word, _)| word).collect()
}

impl From<RouteStatus> for Route {
    fn from(RouteStatus { route, why_paused, feeds, silent }: RouteStatus) -> Self {
        let progress: Vec<_> = feeds.iter().map(Progress::from).collect();
        let mut rates = progress.iter().map(|each| each.records_per_s);
        let pause = route.pause.zip(why_paused);
        Self {
            name: route.name.clone(),
            source: route.source.name.clone(),
            target: route.target.name.clone(),
            mode: word_for(route.mode, MODES),
            partitions: route.lanes.into(),
            start: word_for(route.start, STARTS),
            hot_rate: (route.mode == RouteMode::Spread).then_some(route.hot_rate),
            state: if pause.is_some() { "paused" } else { "running" }.into(),
            pause: pause.map(|(pause, reason)| Pause { cause: pause.word().into(), reason }),
            lag_records: progress.iter().map(|each| each.lag_records).sum(),
            records_per_s: rates.try_fold(0.0, |sum, rate| Some(sum + rate?)),
            spread_keys: feeds.iter().flat_map(spread_keys).collect(),
            progress,
            silent_nodes: silent,
        }
    }
}

impl From<&FeedStatus> for Progress {
    fn from(FeedStatus { partition, start, progress, hindrance, .. }: &FeedStatus) -> Self {
        Self {
            partition: *partition,
            start_offset: start.0,
            offset: progress.map(|known| known.offset.0),
            end_offset: progress.map(|known| known.end.0),
            lag_records: progress.map(|known| known.lag()),
            records_per_s: progress.map(|known| known.rate),
            hindrance: hindrance.clone(),
        }
    }
}

fn spread_keys(feed: &FeedStatus) -> impl Iterator<Item = SpreadKey> {
    feed.spread.iter().map(|spread| SpreadKey {
        partition: feed.partition,
        key: spread.key.as_ref().map(ToString::to_string),
        width: spread.width,
        records_per_s: feed.progress.map(|_| spread.rate),
    })
}
