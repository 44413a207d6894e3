//! Checks a new route, and creates it with its target.

use std::sync::Arc;

use carril_metadata::settings::{Quoted, TopicSettings};
use carril_metadata::{
    Feed, Image, Overrides, Record, Route, RouteEnd, RouteMode, Topic, is_internal,
};
use carril_wire::{ErrorCode, Offset, Refusal, TopicId, is_name_character};

use super::{check_hot_rate, invalid};
use crate::configs::CLEANUP_POLICY;
use crate::{CreateRoute, CreateTopic, Draft};

/// Every route is in every image.
const MAX_ROUTES: usize = 256;
const MAX_NAME_LENGTH: usize = 200;
/// No less than the headers that a route adds to a record.
const HEADER_ROOM: usize = 128;
/// These speak of the source's own replicas, or of a dating that routed records never get.
const NOT_INHERITED: [&str; 4] = [
    "leader.replication.throttled.replicas",
    "follower.replication.throttled.replicas",
    "carril.balance.pinned",
    "message.timestamp.type",
];

impl Draft<'_> {
    pub(crate) fn create_route(&mut self, call: CreateRoute) -> Result<TopicId, Refusal> {
        check_name(&self.image, &call.name)?;
        let (lanes, hot_rate) = (check_lanes(&call)?, check_hot_rate(call.hot_rate)?);
        let source = self.check_source(&call.source)?;
        check_target(&self.image, &call)?;
        let starts = check_starts(&source, call.starts)?;
        let id = self.create_topic(self.target_of(&source, &call.target, lanes))?.id;
        self.upgrade_logs();
        self.record_route(Route {
            name: call.name,
            source: RouteEnd { id: source.id, name: call.source },
            target: RouteEnd { id, name: call.target },
            mode: call.mode,
            start: call.start,
            lanes,
            hot_rate,
            pause: None,
        });
        for (index, start) in (0..).zip(starts).filter(|(_, start)| start.0 > 0) {
            self.record(Record::Feed(id, index, Box::new(Feed::starting_at(start))));
        }
        Ok(id)
    }

    fn check_source(&self, name: &str) -> Result<Arc<Topic>, Refusal> {
        if is_internal(name) {
            return Err(invalid(format!("Source '{name}' is internal, and cannot be routed.")));
        }
        let source = self.image.topic_named(name).ok_or_else(|| {
            let message = format!("Source topic {} does not exist.", Quoted(name));
            Refusal::new(ErrorCode::UnknownTopicOrPartition, message)
        })?;
        if self.is_compacted(&self.image, source.id) {
            return Err(invalid(format!(
                "Source '{name}' is compacted: compaction removes records before they are routed, \
                 and a tombstone would miss the lanes of a spread key."
            )));
        }
        Ok(source.clone())
    }

    fn target_of(&self, source: &Topic, name: &str, lanes: u16) -> CreateTopic {
        let settings = TopicSettings::resolve(self.startup, &self.image, &source.overrides);
        let max_bytes = (settings.max_message_bytes + HEADER_ROOM).min(i32::MAX as usize);
        let mut overrides: Overrides = source.overrides.clone();
        overrides.retain(|name, _| !NOT_INHERITED.contains(&name.as_str()));
        overrides.insert(CLEANUP_POLICY.into(), "delete".into());
        overrides.insert("max.message.bytes".into(), max_bytes.to_string());
        let factor = source.partitions[0].target_factor().min(self.image.nodes().count());
        CreateTopic {
            partitions: Some(lanes.into()),
            replication_factor: Some(factor as i16),
            overrides,
            ..CreateTopic::named(name)
        }
    }
}

fn check_name(image: &Image, name: &str) -> Result<(), Refusal> {
    let begins_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    if !begins_well || !name.chars().all(is_name_character) || name.len() > MAX_NAME_LENGTH {
        return Err(invalid(format!(
            "A route cannot be named {}: use up to {MAX_NAME_LENGTH} ASCII letters, digits, '.', \
             '_' and '-', starting with a letter or digit.",
            Quoted(name)
        )));
    }
    if image.route_named(name).is_some() {
        let message = format!("Route '{name}' already exists.");
        return Err(Refusal::new(ErrorCode::DuplicateResource, message));
    }
    if image.routes().len() >= MAX_ROUTES {
        let message = format!("A cluster has at most {MAX_ROUTES} routes: delete one first.");
        return Err(Refusal::new(ErrorCode::PolicyViolation, message));
    }
    Ok(())
}

fn check_lanes(call: &CreateRoute) -> Result<u16, Refusal> {
    let (count, most) = (call.partitions, Route::MAX_LANES);
    let fewest = if call.mode == RouteMode::Spread { 2 } else { 1 };
    u16::try_from(count).ok().filter(|lanes| (fewest..=most).contains(lanes)).ok_or_else(|| {
        let message = format!("The target's partition count is {count}: give {fewest} to {most}.");
        Refusal::new(ErrorCode::InvalidPartitions, message)
    })
}

fn check_target(
    image: &Image,
    CreateRoute { source, target, .. }: &CreateRoute,
) -> Result<(), Refusal> {
    let feeder = |name: &&String| Some(&image.route_into(image.topic_named(name)?.id)?.source.name);
    if std::iter::successors(Some(source), feeder).take(MAX_ROUTES).any(|name| name == target) {
        return Err(invalid(format!(
            "A route from '{source}' to '{target}' would make a cycle: records would come back to \
             '{target}'."
        )));
    }
    if is_internal(target) {
        return Err(invalid(format!("Target '{target}' is the name of an internal topic.")));
    }
    if image.topic_named(target).is_some() {
        let message = format!(
            "Target topic '{target}' already exists: a route creates its target, so choose a new \
             name."
        );
        return Err(Refusal::new(ErrorCode::TopicAlreadyExists, message));
    }
    Ok(())
}

fn check_starts(
    source: &Topic,
    starts: Option<(TopicId, Vec<Offset>)>,
) -> Result<Vec<Offset>, Refusal> {
    starts.filter(|(id, _)| *id == source.id).map(|(_, starts)| starts).ok_or_else(|| {
        let message = format!(
            "Not every partition of source '{}' has a leader that says where to start: try again.",
            source.name
        );
        Refusal::new(ErrorCode::LeaderNotAvailable, message)
    })
}
