//! The topics that a group's names and patterns stand for, and the bounds on all that it holds.

use std::collections::{BTreeMap, BTreeSet};

use carril_wire::{ErrorCode, PartitionId, Refusal, TopicId};

use super::Consumers;
use super::members::Members;
use super::pattern::Pattern;
use super::sight::Hidden;
use crate::context::Context;
use crate::records::consumer::Profile;
use crate::{Cause, Metadata, PartitionSet};

/// Each is tried on every topic's name when a topic comes or goes.
const MAX_PATTERNS: usize = 128;
const TOPIC_BYTES: usize = 96;
/// A partition is in one target, one holding and the set of held partitions.
const PARTITION_BYTES: usize = 128;

/// Each topic's id and number of partitions, by name.
pub type Resolved = BTreeMap<String, (TopicId, i32)>;

#[derive(Default)]
pub struct Subscriptions {
    patterns: BTreeMap<String, Pattern>,
    topics: Resolved,
    hidden: Hidden,
    topic_bytes: usize,
    /// The coordinator's count of changes to topics when `topics` was made.
    resolved_at: Option<u64>,
}

impl Subscriptions {
    /// For members that were not let in one by one. A pattern that this release refuses matches
    /// nothing.
    pub fn of(members: &Members, metadata: &dyn Metadata) -> Self {
        let texts: BTreeSet<_> = patterns_of(members).collect();
        let compile = |text: &str| Some((text.to_owned(), Pattern::compile(text).ok()?));
        let patterns = texts.into_iter().filter_map(compile).collect();
        let mut subscriptions = Self { patterns, ..Self::default() };
        (subscriptions.topics, subscriptions.hidden) = subscriptions.resolve_all(members, metadata);
        subscriptions.topic_bytes = cost(&subscriptions.topics) + subscriptions.hidden.bytes();
        subscriptions
    }

    /// The topics that existed and had a subscriber at the last heartbeat.
    pub fn topics(&self) -> &Resolved {
        &self.topics
    }

    /// Those of them that this member must not get.
    pub fn hidden_from(&self, profile: &Profile) -> &BTreeSet<String> {
        self.hidden.of(profile)
    }

    /// Has the next heartbeat look at the topics again.
    pub fn invalidate(&mut self) {
        self.resolved_at = None;
    }

    /// Those of them that `pattern` matches.
    pub fn matching(&self, pattern: &str) -> impl Iterator<Item = &String> {
        let pattern = self.patterns.get(pattern).into_iter();
        pattern.flat_map(|pattern| self.topics.keys().filter(|topic| pattern.matches(topic)))
    }

    pub fn includes(&self, profile: &Profile, topic: &str) -> bool {
        let matches = |pattern: &Pattern| pattern.matches(topic);
        profile.topics.contains(topic) || self.patterns.get(&profile.pattern).is_some_and(matches)
    }

    fn resolve_all(&self, members: &Members, metadata: &dyn Metadata) -> (Resolved, Hidden) {
        let lists: BTreeSet<_> = members.iter().map(|(_, member)| &member.profile.topics).collect();
        let patterns: Vec<_> = self.patterns.values().collect();
        let mut topics = resolve(lists.into_iter().flatten(), &patterns, metadata);
        let subscribes = |profile: &Profile, topic: &str| self.includes(profile, topic);
        let hidden = Hidden::sift(&mut topics, members, subscribes, metadata);
        (topics, hidden)
    }

    /// Forgets the patterns that no member has any more.
    fn prune(&mut self, members: &Members) {
        let used: BTreeSet<_> = patterns_of(members).collect();
        self.patterns.retain(|text, _| used.contains(text.as_str()));
    }
}

impl Consumers {
    /// Checks that the group can take `profile` in the place of `replaced`, and learns its pattern.
    pub(super) fn make_room(
        &mut self,
        id: &str,
        profile: &Profile,
        replaced: Option<&str>,
        cx: &Context,
    ) -> Result<(), Refusal> {
        let fresh = self.compile_if_new(&profile.pattern)?;
        let fresh_bytes = fresh.as_ref().map_or(0, |new| profile.pattern.len() + new.bytes());
        let freed = replaced.map_or(0, |old| self.members[old].profile.bytes(old));
        let growth = (profile.bytes(id) + fresh_bytes).saturating_sub(freed);
        let mut added = resolve(&profile.topics, fresh.as_ref().as_slice(), cx.metadata);
        added.retain(|name, _| !self.subscriptions.topics.contains_key(name));
        self.check_room(growth, cost(&added), cx)?;
        self.subscriptions.patterns.extend(fresh.map(|new| (profile.pattern.clone(), new)));
        Ok(())
    }

    fn compile_if_new(&self, text: &str) -> Result<Option<Pattern>, Refusal> {
        let known = &self.subscriptions.patterns;
        if text.is_empty() || known.contains_key(text) {
            return Ok(None);
        }
        if known.len() >= MAX_PATTERNS {
            let cause = format!("one group has at most {MAX_PATTERNS} regular expressions");
            return Err(Refusal::new(ErrorCode::GroupMaxSizeReached, cause));
        }
        Pattern::compile(text).map(Some)
    }

    /// Partitions count only against the coordinator, so that one group can read all that exist.
    fn check_room(&self, members: usize, topics: usize, cx: &Context) -> Result<(), Refusal> {
        if members > 0 {
            cx.check_group_bytes(self.member_bytes() + members)?;
        }
        if members + topics > 0 {
            cx.check_coordinator_bytes(self.bytes() + members + topics)?;
        }
        Ok(())
    }

    pub(super) fn member_bytes(&self) -> usize {
        let patterns = self.subscriptions.patterns.iter();
        self.members.bytes() + patterns.map(|(text, own)| text.len() + own.bytes()).sum::<usize>()
    }

    /// Members can go on holding partitions long after they have dropped their topics.
    pub(super) fn partition_bytes(&self) -> usize {
        self.subscriptions.topic_bytes.max(self.members.held() * PARTITION_BYTES)
    }

    /// Looks at the topics again if they or the members have changed, and raises the epoch if
    /// the target no longer fits them.
    pub(super) fn follow_topics(&mut self, cx: &mut Context) -> Result<(), Refusal> {
        let is_assigned = self.epoch == self.target_epoch;
        if is_assigned && self.subscriptions.resolved_at == Some(cx.topic_changes) {
            return Ok(());
        }
        self.subscriptions.prune(&self.members);
        let (topics, hidden) = self.subscriptions.resolve_all(&self.members, cx.metadata);
        let bytes = cost(&topics) + hidden.bytes();
        self.check_room(0, bytes.saturating_sub(self.subscriptions.topic_bytes), cx)?;
        let fits = || {
            hidden == self.subscriptions.hidden
                && self.target_covers(&topics)
                && !hidden.is_targeted(&self.members, &topics)
        };
        if is_assigned && !fits() {
            cx.blame(Cause::TopicsChanged, None);
            self.raise_epoch(cx);
        }
        let own = &mut self.subscriptions;
        (own.topics, own.hidden, own.topic_bytes) = (topics, hidden, bytes);
        own.resolved_at = Some(cx.topic_changes);
        Ok(())
    }

    fn target_covers(&self, topics: &Resolved) -> bool {
        let targeted = self.members.iter().flat_map(|(_, member)| &member.target.partitions);
        let existing = topics.values().flat_map(|&(topic, count)| partitions_of(topic, count));
        targeted.copied().collect::<PartitionSet>() == existing.collect()
    }

    /// The names that members subscribe to or that their patterns match now.
    pub fn subscribed_topics(&self, metadata: &dyn Metadata) -> BTreeSet<String> {
        self.subscriptions.resolve_all(&self.members, metadata).0.into_keys().collect()
    }
}

pub fn partitions_of(topic: TopicId, count: i32) -> impl Iterator<Item = PartitionId> {
    (0..count).map(move |index| PartitionId { topic, index })
}

fn patterns_of(members: &Members) -> impl Iterator<Item = &str> {
    let texts = members.iter().map(|(_, member)| member.profile.pattern.as_str());
    texts.filter(|text| !text.is_empty())
}

fn resolve<'a>(
    names: impl IntoIterator<Item = &'a String>,
    patterns: &[&Pattern],
    metadata: &'a dyn Metadata,
) -> Resolved {
    let all = (!patterns.is_empty()).then(|| metadata.topic_names()).into_iter().flatten();
    let matched = all.filter(|name| patterns.iter().any(|pattern| pattern.matches(name)));
    let names = names.into_iter().map(String::as_str).chain(matched);
    names.filter_map(|name| Some((name.to_owned(), metadata.find(name)?))).collect()
}

fn cost(topics: &Resolved) -> usize {
    let partitions = |count: i32| count.unsigned_abs() as usize * PARTITION_BYTES;
    topics.iter().map(|(name, (_, count))| TOPIC_BYTES + name.len() + partitions(*count)).sum()
}
