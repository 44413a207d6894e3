//! Keeps from each member the topics that its user may not describe.

use std::collections::{BTreeMap, BTreeSet};

use super::members::Members;
use super::subscriptions::Resolved;
use crate::context::name_bytes;
use crate::records::consumer::Profile;
use crate::{Metadata, Sight, Viewer};

/// The topics that some of a group's members get and others must not. Most groups have none.
#[derive(Default, PartialEq, Eq)]
pub struct Hidden(BTreeMap<Viewer, BTreeSet<String>>);

impl Hidden {
    /// Drops the topics that none of their subscribers sees, and notes who must not get the others.
    pub fn sift(
        topics: &mut Resolved,
        members: &Members,
        subscribes: impl Fn(&Profile, &str) -> bool,
        metadata: &dyn Metadata,
    ) -> Self {
        if members.iter().all(|(_, member)| member.profile.client.user.is_none()) {
            return Self::default();
        }
        let mut profiles = BTreeMap::<_, Vec<_>>::new();
        for (_, member) in members.iter() {
            profiles.entry(member.profile.client.viewer()).or_default().push(&member.profile);
        }
        let sights: Vec<_> = profiles.keys().map(|it| sight(it.as_ref(), metadata)).collect();
        topics.retain(|name, _| {
            let mut each = sights.iter().zip(profiles.values());
            each.any(|(sees, all)| sees(name) && all.iter().any(|it| subscribes(it, name)))
        });
        let hidden = profiles.into_keys().zip(sights).filter_map(|(viewer, sees)| {
            let unseen: BTreeSet<_> = topics.keys().filter(|name| !sees(name)).cloned().collect();
            Some((viewer?, unseen)).filter(|(_, unseen)| !unseen.is_empty())
        });
        Self(hidden.collect())
    }

    pub fn of(&self, profile: &Profile) -> &BTreeSet<String> {
        static NONE: BTreeSet<String> = BTreeSet::new();
        profile.client.viewer().and_then(|viewer| self.0.get(&viewer)).unwrap_or(&NONE)
    }

    /// Whether a member's target has a topic that is hidden from it.
    pub fn is_targeted(&self, members: &Members, topics: &Resolved) -> bool {
        members.iter().any(|(_, member)| {
            let hidden = self.of(&member.profile).iter().map(|name| topics[name].0);
            let hidden: BTreeSet<_> = hidden.collect();
            member.target.partitions.iter().any(|id| hidden.contains(&id.topic))
        })
    }

    pub fn bytes(&self) -> usize {
        name_bytes(self.0.values().flatten())
    }
}

/// A member that is not known by a user sees everything.
pub fn sight<'a>(viewer: Option<&Viewer>, metadata: &'a dyn Metadata) -> Sight<'a> {
    match viewer {
        Some(viewer) => metadata.sight(viewer),
        None => Box::new(|_| true),
    }
}
