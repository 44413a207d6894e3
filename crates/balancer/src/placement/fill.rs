//! Gives new nodes their share of the replicas of users' topics, and then of the leaderships.

use std::collections::BTreeMap;

use carril_metadata::Duty;

use super::cause::Cause;
use super::cluster::{Cluster, Part};
use super::loads::{Gauge, Loads};
use super::measure::Measure;
use super::proposal::{Baseline, Proposal};
use super::rates::Span;
use super::words;

/// Moves, or what they wait for. `None` if the [`newcomers`] have all that they can get.
pub(super) fn fill(cluster: &mut Cluster) -> Option<Proposal> {
    let new = newcomers(cluster);
    new.first()?;
    let copies = cluster.attempt(|cluster| Fill::new(cluster, Ware::Replicas).run(&new));
    copies
        .or_else(|| waiting(cluster, &new))
        .or_else(|| cluster.attempt(|cluster| Fill::new(cluster, Ware::Leaderships).run(&new)))
        .or_else(|| unreported(cluster, &new))
}

pub(super) fn newcomers(cluster: &Cluster) -> Vec<usize> {
    cluster.serving().filter(|host| cluster.hosts[*host].duty == Some(Duty::Fill)).collect()
}

/// Shares are known only once the partitions stand still.
fn waiting(cluster: &Cluster, new: &[usize]) -> Option<Proposal> {
    let lags = |part: &Part| {
        let up = part.layout.replicas.iter().filter(|host| cluster.hosts[**host].is_up());
        part.state.leader.is_some() && up.count() > part.state.isr.len()
    };
    let users = cluster.parts.iter().filter(|part| !part.is_internal);
    let unsettled = users.filter(|part| cluster.is_copying(part) || lags(part)).count();
    (unsettled > 0).then(|| {
        let (nodes, parts) = (name(cluster, new), words::count(unsettled, "partition"));
        let reason = format!("Filling {nodes} goes on once the replicas of {parts} are copied.");
        Baseline::of(cluster, Measure::FewestReplicas).abstain(Cause::Copying, reason)
    })
}

fn unreported(cluster: &Cluster, new: &[usize]) -> Option<Proposal> {
    let part = cluster.parts.iter().find(|part| !part.is_internal && part.is_unreported())?;
    let (nodes, part) = (name(cluster, new), part.name());
    let reason = format!("Filling {nodes} goes on once the leader of {part} reports it.");
    Some(Baseline::of(cluster, Measure::FewestReplicas).abstain(Cause::StaleReports, reason))
}

fn name(cluster: &Cluster, hosts: &[usize]) -> String {
    words::nodes(hosts.iter().map(|host| cluster.hosts[*host].id))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ware {
    Replicas,
    Leaderships,
}

struct Fill<'c, 'a> {
    cluster: &'c mut Cluster<'a>,
    ware: Ware,
    replicas: Loads,
    leaders: Loads,
    traffic: Vec<Loads>,
    /// By host: the partitions that it could give, each with the number of its topic.
    offers: Vec<Vec<(usize, usize)>>,
    /// By topic: how many there are, and how many of them each new node has.
    topics: Vec<(usize, BTreeMap<usize, usize>)>,
}

impl<'c, 'a> Fill<'c, 'a> {
    fn new(cluster: &'c mut Cluster<'a>, ware: Ware) -> Self {
        let [replicas, leaders] =
            [Gauge::Replicas, Gauge::Leaders].map(|gauge| Loads::of(cluster, gauge, Span::Recent));
        let (mut traffic, offers) = (cluster.busy_loads(), vec![Vec::new(); cluster.hosts.len()]);
        traffic.retain(|loads| ware == Ware::Replicas || loads.gauge == Gauge::LeaderTraffic);
        let mut fill =
            Self { cluster, ware, replicas, leaders, traffic, offers, topics: Vec::new() };
        (0..fill.cluster.parts.len()).for_each(|part| fill.list(part));
        fill
    }

    fn counts(&self) -> &Loads {
        if self.ware == Ware::Replicas { &self.replicas } else { &self.leaders }
    }

    fn list(&mut self, at: usize) {
        let part = &self.cluster.parts[at];
        if part.id.index == 0 {
            self.topics.push(Default::default());
        }
        let topic = self.topics.len() - 1;
        for &host in self.counts().bearers(part) {
            self.topics[topic].0 += 1;
            if self.cluster.hosts[host].duty == Some(Duty::Fill) {
                *self.topics[topic].1.entry(host).or_default() += 1;
            }
            if part.hold.is_none() && part.is_in_sync() && !part.is_unreported() {
                self.offers[host].push((at, topic));
            }
        }
    }

    fn run(mut self, new: &[usize]) -> Option<Proposal> {
        let (measure, noun) = match self.ware {
            Ware::Replicas => (Measure::FewestReplicas, "replica"),
            Ware::Leaderships => (Measure::FewestLeaders, "leadership"),
        };
        let (baseline, before) = (Baseline::of(self.cluster, measure), self.counts().clone());
        let mut hungry = new.to_vec();
        while !hungry.is_empty() && !self.cluster.is_plan_full() {
            hungry.sort_by_key(|host| -(self.counts().by_host[*host] as i64));
            let to = hungry.pop()?;
            hungry.extend(self.feed(to).map(|()| to));
        }
        let cluster = &*self.cluster;
        cluster.changes.first()?;
        let reason = format!("Filling {} with {noun}s, up to the mean.", name(cluster, new));
        Some(baseline.propose(cluster, Cause::NewNode, reason, |_, from, to| {
            let [has, new_has] = [from, to].map(|host| before.by_host[host] as usize);
            let [from, to] = [from, to].map(|host| cluster.hosts[host].id);
            format!(
                "Node {from} has {}, and the new node {to} has {new_has}.",
                words::count(has, noun)
            )
        }))
    }

    /// Takes one from the fullest node that has one to spare.
    fn feed(&mut self, to: usize) -> Option<()> {
        if self.ware == Ware::Replicas && !self.cluster.has_slot(to) {
            return None;
        }
        let counts = self.counts();
        let fullest = counts.ranking(self.cluster).into_iter().rev();
        let mut donors =
            fullest.take_while(|from| counts.by_host[*from] > counts.by_host[to] + 1.0);
        let (from, (part, topic)) = donors.find_map(|from| Some((from, self.choose(from, to)?)))?;
        self.hand(part, from, to);
        *self.topics[topic].1.entry(to).or_default() += 1;
        Some(())
    }

    /// Of the topic that the new node has least of, so that it gets a part of each.
    fn choose(&self, from: usize, to: usize) -> Option<(usize, usize)> {
        // Leaderships come along in step, since a lone replica brings one whether or not it should.
        let lacks_leaders = self.leaders.ratio(to) < self.replicas.ratio(to)
            && self.leaders.by_host[from] > self.leaders.by_host[to] + 1.0;
        let rank = |&(part, topic): &(usize, usize)| {
            let (part, (size, held)) = (&self.cluster.parts[part], &self.topics[topic]);
            let share = (held.get(&to).map_or(0.0, |held| *held as f64) + 0.5) / *size as f64;
            let overloads = self.overloads(part, from, to);
            (overloads, share.to_bits(), part.is_led_by(from) != lacks_leaders, part.estimate.size)
        };
        let offers = self.offers[from].iter().copied();
        offers
            .filter(|(part, _)| self.allows(&self.cluster.parts[*part], from, to))
            .min_by_key(rank)
    }

    fn overloads(&self, part: &Part, from: usize, to: usize) -> bool {
        !self.traffic.iter().all(|loads| loads.can_bear(self.cluster, part, (from, to)))
    }

    fn allows(&self, part: &Part, from: usize, to: usize) -> bool {
        let replicas = &part.layout.replicas;
        match self.ware {
            Ware::Replicas => self.cluster.may_copy(replicas, (from, to), part.size()).is_ok(),
            // It would only be moved back for load.
            Ware::Leaderships => self.cluster.may_lead(part, to) && !self.overloads(part, from, to),
        }
    }

    fn hand(&mut self, at: usize, from: usize, to: usize) {
        let part = &self.cluster.parts[at];
        for host in &part.layout.replicas {
            self.offers[*host].retain(|(offer, _)| *offer != at);
        }
        let all = self.traffic.iter_mut().chain([&mut self.replicas, &mut self.leaders]);
        all.for_each(|loads| loads.transfer(part, from, to));
        match self.ware {
            Ware::Replicas => self.cluster.replace(at, from, to),
            Ware::Leaderships => self.cluster.elect(at, to),
        }
    }
}
