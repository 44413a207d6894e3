//! The members of a group. Every change to one goes through here, and is written down here.

use std::collections::BTreeMap;
use std::mem::replace;
use std::ops::Index;

use carril_wire::PartitionId;

use crate::context::{Context, name_bytes};
use crate::records::consumer::{self as records, Holding, Profile, Progress, Target};
use crate::{Identity, PartitionSet};

/// What a member costs besides its strings: its entries, timers and the first nodes of its sets.
const MEMBER_BYTES: usize = 2048;
const PROTOCOL_BYTES: usize = 64;

#[derive(Clone, Default)]
pub struct Member {
    pub profile: Profile,
    pub target: Target,
    pub holding: Holding,
}

impl Member {
    pub fn identity(&self, id: &str) -> Identity {
        Identity { member_id: id.to_owned(), instance_id: self.profile.instance_id.clone() }
    }

    pub fn assigned(&self) -> PartitionSet {
        self.holding.assigned.keys().copied().collect()
    }

    pub fn is_classic(&self) -> bool {
        self.profile.classic.is_some()
    }

    pub fn has_reached(&self, target_epoch: i32) -> bool {
        self.holding.epoch == target_epoch && self.holding.progress == Progress::Arrived
    }
}

impl Holding {
    /// Everything that the member may be reading.
    pub fn partitions(&self) -> impl Iterator<Item = &PartitionId> {
        self.assigned.keys().chain(self.revoking.keys())
    }

    /// The epoch since which the member has held the partition.
    pub fn since(&self, partition: &PartitionId) -> Option<i32> {
        self.assigned.get(partition).or_else(|| self.revoking.get(partition)).copied()
    }
}

impl Profile {
    pub fn bytes(&self, id: &str) -> usize {
        let optional = [&self.instance_id, &self.rack, &self.assignor, &self.client.user]
            .into_iter()
            .flatten();
        let texts = optional.chain([&self.client.id, &self.client.host, &self.pattern]);
        let protocols = self.classic.iter().flat_map(|classic| &classic.protocols);
        let sizes = (texts.map(String::len))
            .chain(protocols.map(|p| PROTOCOL_BYTES + p.name.len() + p.metadata.len()));
        MEMBER_BYTES + id.len() + name_bytes(&self.topics) + sizes.sum::<usize>()
    }
}

#[derive(Default)]
pub struct Members {
    by_id: BTreeMap<String, Member>,
    by_instance: BTreeMap<String, String>,
    /// The partitions that some member may be reading, and that no other may therefore get.
    held: PartitionSet,
    classic: usize,
    bytes: usize,
}

impl Members {
    /// Adds a member whose id and instance id are free, as are the partitions that it holds.
    pub fn insert(&mut self, id: &str, member: Member, cx: &mut Context) {
        cx.write(records::profile(cx.group_id, id, Some(&member.profile)));
        cx.write(records::target(cx.group_id, id, Some(&member.target)));
        cx.write(records::holding(cx.group_id, id, Some(&member.holding)));
        self.admit(id.to_owned(), member);
    }

    pub fn remove(&mut self, id: &str, cx: &mut Context) -> Option<Member> {
        let member = self.by_id.remove(id)?;
        self.discount(id, &member.profile);
        self.release(&member.holding);
        cx.write(records::holding(cx.group_id, id, None));
        cx.write(records::target(cx.group_id, id, None));
        cx.write(records::profile(cx.group_id, id, None));
        Some(member)
    }

    pub fn set_profile(&mut self, id: &str, profile: Profile, cx: &mut Context) {
        cx.write(records::profile(cx.group_id, id, Some(&profile)));
        let old = std::mem::take(&mut self.seated(id).profile);
        self.discount(id, &old);
        self.count(id, &profile);
        self.seated(id).profile = profile;
    }

    pub fn set_target(&mut self, id: &str, target: Target, cx: &mut Context) {
        if self[id].target != target {
            cx.write(records::target(cx.group_id, id, Some(&target)));
            self.seated(id).target = target;
        }
    }

    pub fn set_holding(&mut self, id: &str, holding: Holding, cx: &mut Context) {
        if self[id].holding != holding {
            cx.write(records::holding(cx.group_id, id, Some(&holding)));
            let old = replace(&mut self.seated(id).holding, holding);
            self.release(&old);
            self.held.extend(self.by_id[id].holding.partitions());
        }
    }

    /// For a replay, in which a compacted log shows the parts of members in any order. Nothing
    /// else is valid until [`reindex`](Self::reindex).
    pub fn restore(&mut self, id: &str) -> &mut Member {
        self.by_id.entry(id.to_owned()).or_default()
    }

    pub fn restore_removal(&mut self, id: &str) {
        self.by_id.remove(id);
    }

    pub fn reindex(&mut self) {
        std::mem::take(self).by_id.into_iter().for_each(|(id, member)| self.admit(id, member));
    }

    fn admit(&mut self, id: String, member: Member) {
        self.count(&id, &member.profile);
        self.held.extend(member.holding.partitions());
        self.by_id.insert(id, member);
    }

    fn count(&mut self, id: &str, profile: &Profile) {
        self.bytes += profile.bytes(id);
        self.classic += usize::from(profile.classic.is_some());
        if let Some(instance) = &profile.instance_id {
            self.by_instance.insert(instance.clone(), id.to_owned());
        }
    }

    fn discount(&mut self, id: &str, profile: &Profile) {
        self.bytes -= profile.bytes(id);
        self.classic -= usize::from(profile.classic.is_some());
        if let Some(instance) = &profile.instance_id {
            self.by_instance.remove(instance);
        }
    }

    fn release(&mut self, holding: &Holding) {
        for partition in holding.partitions() {
            self.held.remove(partition);
        }
    }

    fn seated(&mut self, id: &str) -> &mut Member {
        self.by_id.get_mut(id).expect("only members are changed")
    }

    pub fn get(&self, id: &str) -> Option<&Member> {
        self.by_id.get(id)
    }

    /// The member id that a static member has now.
    pub fn of_instance(&self, instance: &str) -> Option<&str> {
        self.by_instance.get(instance).map(String::as_str)
    }

    pub fn is_held(&self, partition: &PartitionId) -> bool {
        self.held.contains(partition)
    }

    pub fn held(&self) -> usize {
        self.held.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Member)> {
        self.by_id.iter().map(|(id, member)| (id.as_str(), member))
    }

    pub fn ids(&self) -> Vec<String> {
        self.by_id.keys().cloned().collect()
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn are_all_classic(&self) -> bool {
        self.classic == self.len()
    }

    /// Their partitions are counted with the subscribed topics.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Index<&str> for Members {
    type Output = Member;

    fn index(&self, id: &str) -> &Member {
        &self.by_id[id]
    }
}
