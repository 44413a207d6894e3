//! Says how routes are doing: those of the cluster, and this node's part in them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use carril_controller::route_named;
use carril_load::Key;
use carril_metadata::settings::HotKeys;
use carril_metadata::{Feed, Route, Rule};
use carril_wire::{NodeId, Offset, Refusal, Timestamp, TopicId};
use serde::{Deserialize, Serialize};

use super::worker::Worker;
use super::{Crew, RouteAdvice};
use crate::{Broker, View};

const PATIENCE: Duration = Duration::from_secs(2);

/// The encoding is positional, here and in the answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum ReportRoutes {
    /// Of the route into this topic, or of all.
    Workers(Option<TopicId>),
    /// The routes that would help the groups that the node coordinates.
    Advice,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum RoutesReported {
    Workers(Vec<WorkerReport>),
    Advice(Vec<RouteAdvice>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WorkerReport {
    pub(super) target: TopicId,
    pub(super) index: i32,
    pub(super) progress: Option<Progress>,
    pub(super) hindrance: Option<String>,
    /// By hash, each with its records a second.
    pub(super) keys: BTreeMap<u64, (Key, f32)>,
}

/// One route, over the whole cluster.
#[derive(Clone, Debug)]
pub struct RouteStatus {
    pub route: Arc<Route>,
    /// Sentences that name the cause and the remedy. `route.pause` has it for programs.
    pub why_paused: Option<String>,
    /// By source partition. Empty once the source is deleted.
    pub feeds: Vec<FeedStatus>,
    /// The nodes that did not answer.
    pub silent: Vec<NodeId>,
}

/// A route in one partition of its source.
#[derive(Clone, Debug)]
pub struct FeedStatus {
    pub partition: i32,
    /// The first offset from which the target is complete: where the route began, or where it went
    /// on after the last gap.
    pub start: Offset,
    /// `None` while no leader knows it.
    pub progress: Option<Progress>,
    /// What holds up a route that is not paused. It keeps trying.
    pub hindrance: Option<String>,
    pub spread: Vec<SpreadKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The target has committed every record below it.
    pub offset: Offset,
    /// The source's high watermark.
    pub end: Offset,
    /// Records copied a second.
    pub rate: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SpreadKey {
    /// As `carril.hot.keys` allows, and only its hash until the leader has seen it.
    pub key: Option<Key>,
    pub width: u16,
    /// Records that arrive a second.
    pub rate: f32,
}

/// One route, over the source partitions that this node leads.
#[derive(Clone, Debug)]
pub struct RouteFigures {
    pub route: Arc<Route>,
    /// The records that this node has copied since it started.
    pub copied: u64,
    pub rate: f32,
    pub lag: u64,
    pub spread_keys: usize,
}

impl Progress {
    pub fn lag(&self) -> u64 {
        (self.end.0 - self.offset.0).try_into().unwrap_or(0)
    }
}

impl Broker {
    /// Every route, by name.
    pub async fn list_routes(self: &Arc<Self>) -> Vec<RouteStatus> {
        let view = self.view();
        let mut routes: Vec<_> = view.image.routes().collect();
        if routes.is_empty() {
            return Vec::new();
        }
        routes.sort_by_key(|route| &route.name);
        let reports = self.gather_reports(None).await;
        routes.into_iter().map(|route| reports.status(route, &view)).collect()
    }

    pub async fn describe_route(self: &Arc<Self>, name: &str) -> Result<RouteStatus, Refusal> {
        let view = self.view();
        let route = route_named(&view.image, name)?;
        Ok(self.gather_reports(Some(route.target.id)).await.status(route, &view))
    }

    /// Asks no other node, but takes the lock of each source partition.
    pub fn route_figures(&self) -> Vec<RouteFigures> {
        let (view, now) = (self.view(), self.services.clock.steady());
        let figures = |(target, crew): (TopicId, Crew)| {
            let progress: Vec<_> = crew.workers.values().filter_map(|w| w.progress(now)).collect();
            let feeds = crew.workers.keys().map(|index| view.image.feed(target, *index));
            Some(RouteFigures {
                route: view.image.route_into(target)?.clone(),
                copied: crew.copied.load(Relaxed),
                rate: progress.iter().fold(0.0, |sum, each| sum + each.rate),
                lag: progress.iter().map(Progress::lag).sum(),
                spread_keys: feeds.flat_map(Feed::spread).count(),
            })
        };
        self.crews().into_iter().filter_map(figures).collect()
    }

    pub(crate) async fn own_route_reports(self: &Arc<Self>, asked: ReportRoutes) -> RoutesReported {
        match asked {
            ReportRoutes::Workers(only) => RoutesReported::Workers(self.own_workers(only).await),
            ReportRoutes::Advice => RoutesReported::Advice(self.own_route_advice()),
        }
    }

    /// On another thread, since this one sends heartbeats and a replica may be locked for long.
    async fn own_workers(&self, only: Option<TopicId>) -> Vec<WorkerReport> {
        let (mut crews, now) = (self.crews(), self.services.clock.steady());
        crews.retain(|target, _| only.is_none_or(|only| only == *target));
        let shows_keys = self.view().settings.hot_keys == HotKeys::Show;
        let report = move |worker: Arc<Worker>| {
            let mut report = worker.report(now);
            for (key, _) in report.keys.values_mut().filter(|_| !shows_keys) {
                *key = key.hashed();
            }
            report
        };
        let workers = crews.into_values().flat_map(|crew| crew.workers.into_values());
        carril_disk::blocking(self.disk(), move || workers.map(report).collect()).await
    }

    fn crews(&self) -> BTreeMap<TopicId, Crew> {
        self.routes.crews.lock().clone()
    }

    async fn gather_reports(self: &Arc<Self>, only: Option<TopicId>) -> Reports {
        let mut reports = Reports::default();
        for (node, answer) in self.ask_each(ReportRoutes::Workers(only), PATIENCE).await {
            match answer {
                Some(RoutesReported::Workers(workers)) => {
                    let keyed = workers.into_iter().map(|w| ((w.target, w.index, node), w));
                    reports.workers.extend(keyed);
                }
                _ => reports.silent.push(node),
            }
        }
        reports
    }
}

impl Worker {
    fn progress(&self, now: Timestamp) -> Option<Progress> {
        let offset = Option::as_ref(&self.progress.get())?.offset;
        let rate = self.figures.lock().meter.rate(now).records;
        Some(Progress { offset, end: self.replica.led_watermark()?, rate })
    }

    fn report(&self, now: Timestamp) -> WorkerReport {
        let (progress, figures) = (self.progress(now), self.figures.lock());
        let (hindrance, keys) = (figures.hindrance.clone(), figures.keys.clone());
        WorkerReport { target: self.target, index: self.index(), progress, hindrance, keys }
    }
}

#[derive(Default)]
struct Reports {
    workers: BTreeMap<(TopicId, i32, NodeId), WorkerReport>,
    silent: Vec<NodeId>,
}

impl Reports {
    fn status(&self, route: &Arc<Route>, view: &View) -> RouteStatus {
        let (image, target) = (&view.image, route.target.id);
        let partitions = image.topic(route.source.id).into_iter().flat_map(|t| t.each_partition());
        let feeds = partitions.map(|(id, partition)| {
            let report = partition.leader.and_then(|by| self.workers.get(&(target, id.index, by)));
            let feed = image.feed(target, id.index);
            let spread = |rule| spread_key(rule, report, view.settings.hot_keys);
            FeedStatus {
                partition: id.index,
                start: feed.start,
                progress: report.and_then(|report| report.progress),
                hindrance: report.and_then(|report| report.hindrance.clone()),
                spread: feed.spread().map(spread).collect(),
            }
        });
        let (why_paused, silent) = (route.why_paused(image), self.silent.clone());
        RouteStatus { route: route.clone(), why_paused, feeds: feeds.collect(), silent }
    }
}

fn spread_key(rule: &Rule, report: Option<&WorkerReport>, mode: HotKeys) -> SpreadKey {
    let seen = report.and_then(|report| report.keys.get(&rule.key));
    let key = match (mode, seen) {
        (HotKeys::Off, _) => None,
        (HotKeys::Show, Some((key, _))) => Some(key.clone()),
        _ => Some(Key::Hashed(rule.key)),
    };
    SpreadKey { key, width: rule.width, rate: seen.map_or(0.0, |(_, rate)| *rate) }
}
