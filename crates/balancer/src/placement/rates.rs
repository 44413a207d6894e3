//! What is known of each partition's traffic, whoever leads it now.

use std::collections::BTreeMap;

use carril_load::{LoadReport, PartitionLoad};
use carril_metadata::Image;
use carril_wire::{NodeId, TopicId};

/// The bytes that one request to a partition counts as. It is low because clients batch by node, so
/// a partition's requests change when it moves, and its bytes do not.
const REQUEST_BYTES: f32 = 128.0;
/// No sum of rates below this can overflow.
const MAX_RATE: f32 = 1e15;
/// The part of the recent average that the latest window makes up.
const RECENT_WEIGHT: f32 = 0.6;
const LASTING_WINDOWS: u8 = 16;

/// How far back an average looks.
#[derive(Clone, Copy)]
pub(super) enum Span {
    /// One window. It shows whether an imbalance persists.
    Latest,
    /// About three. Plans are made from it.
    Recent,
    /// Enough to tell a small gain from noise.
    Lasting,
}

/// In bytes a second.
#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    /// Every replica takes this in.
    pub written: f32,
    /// Written and read.
    pub served: f32,
    /// What the leader bears: the bytes served, and the requests.
    pub leading: f32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    spans: [Traffic; 3],
    windows: u8,
    pub size: u64,
    /// Whether its leader listed it in this round, and with rates that mean something.
    pub is_listed: bool,
    pub is_measured: bool,
}

#[derive(Clone, Default)]
pub(super) struct Rates(BTreeMap<TopicId, Vec<Estimate>>);

impl Traffic {
    pub fn of(load: &PartitionLoad) -> Self {
        let sane = |rate: f32| if rate > 0.0 { rate.min(MAX_RATE) } else { 0.0 };
        let written = sane(load.written.bytes);
        let served = written + sane(load.read.bytes);
        let requests = sane(load.written.requests) + sane(load.read.requests);
        Self { written, served, leading: served + requests * REQUEST_BYTES }
    }

    fn approach(&mut self, sample: Self, weight: f32) {
        self.written += (sample.written - self.written) * weight;
        self.served += (sample.served - self.served) * weight;
        self.leading += (sample.leading - self.leading) * weight;
    }
}

impl Estimate {
    pub fn over(&self, span: Span) -> Traffic {
        self.spans[span as usize]
    }

    pub fn is_known(&self) -> bool {
        self.windows > 0
    }

    /// A leader that is too new to have measured it leaves the rates as they were.
    fn take(&mut self, load: &PartitionLoad) {
        (self.size, self.is_listed, self.is_measured) = (load.size, true, load.is_measured);
        if load.is_measured {
            self.windows = (self.windows + 1).min(LASTING_WINDOWS);
            let (sample, even) = (Traffic::of(load), 1.0 / f32::from(self.windows));
            let [latest, recent, lasting] = &mut self.spans;
            *latest = sample;
            recent.approach(sample, even.max(RECENT_WEIGHT));
            lasting.approach(sample, even);
        }
    }
}

impl Rates {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// By partition index. Those past the end are unknown.
    pub fn of(&self, topic: TopicId) -> &[Estimate] {
        self.0.get(&topic).map_or(&[], Vec::as_slice)
    }

    pub fn observe(&mut self, image: &Image, reports: &BTreeMap<NodeId, LoadReport>) {
        self.0.retain(|topic, _| image.topic(*topic).is_some());
        for estimate in self.0.values_mut().flatten() {
            (estimate.is_listed, estimate.is_measured) = (false, false);
        }
        for (node, report) in reports {
            for loads in report.partitions.chunk_by(|a, b| a.id.topic == b.id.topic) {
                self.observe_topic(image, *node, loads);
            }
        }
    }

    fn observe_topic(&mut self, image: &Image, node: NodeId, loads: &[PartitionLoad]) {
        let Some(topic) = image.topic(loads[0].id.topic) else { return };
        let estimates = self.0.entry(topic.id).or_default();
        estimates.resize(topic.partitions.len(), Estimate::default());
        for load in loads {
            if topic.partition(load.id.index).is_some_and(|state| state.leader == Some(node)) {
                estimates[load.id.index as usize].take(load);
            }
        }
    }
}
