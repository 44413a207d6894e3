//! The assignors `uniform` and `range`: from members and topics to each member's target.

mod balance;
mod pools;

use std::collections::BTreeMap;

use carril_wire::{PartitionId, Refusal};

use self::balance::{Pin, Unit};
use self::pools::Pool;
use super::members::{Member, Members};
use super::subscriptions::{Subscriptions, partitions_of};
use crate::context::Context;
use crate::records::consumer::Target;
use crate::{PartitionSet, ServerAssignor};

/// A member's position in the order in which `range` deals.
type Place = usize;

pub fn targets(
    assignor: ServerAssignor,
    members: &Members,
    subscriptions: &Subscriptions,
    cx: &Context,
) -> Result<Vec<(String, Target)>, Refusal> {
    // A static member's id changes with each of its processes, and its instance id does not.
    let mut order: Vec<_> = members.iter().collect();
    order.sort_by_key(|(_, m)| (m.profile.instance_id.is_none(), &m.profile.instance_id));
    let (ids, members): (Vec<_>, Vec<_>) = order.into_iter().unzip();
    let pools = pools::of(&members, subscriptions, cx)?;
    let is_steered = members.iter().any(|member| !member.target.received.is_empty());
    let targets = match assignor {
        ServerAssignor::Uniform => sticky(&members, &pools, single_partitions),
        // Ranges would undo the balancer's moves. What joins need of them is kept.
        ServerAssignor::Range if is_steered => sticky(&members, &pools, equal_indexes),
        ServerAssignor::Range => ranges(members.len(), &pools),
    };
    Ok(ids.into_iter().map(str::to_owned).zip(targets).collect())
}

/// Each topic is cut into one run per subscriber, the longer runs first.
fn ranges(members: usize, pools: &[Pool]) -> Vec<Target> {
    let mut targets = vec![Target::default(); members];
    for Pool { topics, subscribers } in pools {
        for &(topic, count) in topics {
            let (mut rest, mut left) = (partitions_of(topic, count), count.unsigned_abs() as usize);
            for (served, &place) in subscribers.iter().enumerate().take(left) {
                let run = left.div_ceil(subscribers.len() - served);
                targets[place].partitions.extend(rest.by_ref().take(run));
                left -= run;
            }
        }
    }
    targets
}

/// Partitions that have one owner.
type Bundle = Vec<PartitionId>;

fn single_partitions(pool: &Pool) -> Vec<Bundle> {
    pool.partitions().map(|partition| vec![partition]).collect()
}

fn equal_indexes(pool: &Pool) -> Vec<Bundle> {
    let mut bundles = BTreeMap::<i32, Bundle>::new();
    pool.partitions().for_each(|id| bundles.entry(id.index).or_default().push(id));
    bundles.into_values().collect()
}

/// Evens out the numbers of bundles, with as few changes of owner as that takes.
fn sticky(members: &[&Member], pools: &[Pool], bundle: fn(&Pool) -> Vec<Bundle>) -> Vec<Target> {
    let past = Past::of(members);
    let bundles: Vec<_> = pools.iter().map(bundle).collect();
    let units = pools.iter().zip(&bundles).map(|(pool, bundles)| {
        let units = bundles.iter().map(|bundle| past.unit(bundle, &pool.subscribers));
        (&pool.subscribers[..], units.collect())
    });
    let units = balance::balance(members.len(), units.collect());
    let mut targets = vec![Target::default(); members.len()];
    for (bundle, unit) in bundles.iter().flatten().zip(units) {
        let Some(owner) = unit.owner else { continue };
        targets[owner].partitions.extend(bundle);
        if let Some(Pin { lender }) = unit.pin {
            targets[owner].received.extend(bundle);
            lender.into_iter().for_each(|lender| targets[lender].lent.extend(bundle));
        }
    }
    targets
}

/// The last target, by partition.
struct Past {
    owners: BTreeMap<PartitionId, Place>,
    recipients: BTreeMap<PartitionId, Place>,
    lenders: BTreeMap<PartitionId, Place>,
}

impl Past {
    fn of(members: &[&Member]) -> Self {
        let index = |set: fn(&Target) -> &PartitionSet| {
            let sets = members.iter().map(|member| set(&member.target)).enumerate();
            sets.flat_map(|(place, set)| set.iter().map(move |id| (*id, place))).collect()
        };
        Self {
            owners: index(|target| &target.partitions),
            recipients: index(|target| &target.received),
            lenders: index(|target| &target.lent),
        }
    }

    /// Where a bundle was, unless that member no longer subscribes to it.
    fn unit(&self, bundle: &Bundle, subscribers: &[Place]) -> Unit {
        let find = |places: &BTreeMap<PartitionId, Place>| {
            let mut found = bundle.iter().filter_map(|id| places.get(id).copied());
            found.find(|place| subscribers.binary_search(place).is_ok())
        };
        match find(&self.recipients) {
            None => Unit { owner: find(&self.owners), pin: None },
            owner => Unit { owner, pin: Some(Pin { lender: find(&self.lenders) }) },
        }
    }
}
