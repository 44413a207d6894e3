//! What a change to a topic means for the routes from it and into it.

use std::sync::Arc;

use carril_metadata::settings::TopicSettings;
use carril_metadata::{Image, Overrides, Pause, Record, Resource, Route, Topic};
use carril_wire::{ErrorCode, LeaderEpoch, PartitionId, Refusal, TopicId};

use super::invalid;
use crate::Draft;
use crate::transition::Risk;

impl Draft<'_> {
    /// Another count of lanes would send a key elsewhere.
    pub(crate) fn check_resizable(&self, topic: &Topic) -> Result<(), Refusal> {
        self.image.route_into(topic.id).map_or(Ok(()), |route| {
            Err(invalid(format!(
                "Topic '{}' is the target of route '{}' and cannot be resized: delete the route \
                 first.",
                topic.name, route.name
            )))
        })
    }

    /// Checks that new overrides would make no source or target compacted.
    pub(crate) fn check_routes_allow(
        &self,
        resource: Resource,
        overrides: &Overrides,
    ) -> Result<(), Refusal> {
        let mut after = self.image.clone();
        after.apply(Record::Overrides(resource, overrides.clone()));
        for route in self.image.routes() {
            for (role, end) in [("source", &route.source), ("target", &route.target)] {
                let is_affected = !matches!(resource, Resource::Topic(id) if id != end.id);
                if is_affected
                    && self.is_compacted(&after, end.id)
                    && !self.is_compacted(&self.image, end.id)
                {
                    let message = format!(
                        "Topic '{}' is the {role} of route '{}' and cannot be compacted: delete \
                         the route first.",
                        end.name, route.name
                    );
                    return Err(Refusal::new(ErrorCode::InvalidConfig, message));
                }
            }
        }
        Ok(())
    }

    pub(super) fn is_compacted(&self, image: &Image, topic: TopicId) -> bool {
        image.topic(topic).is_some_and(|topic| {
            TopicSettings::resolve(self.startup, image, &topic.overrides).cleanup_policy.compact
        })
    }

    pub(crate) fn pause_routes_of_deleted(&mut self, topic: TopicId) {
        for route in self.routes_touching(topic) {
            let is_source = route.source.id == topic;
            let pause = if is_source { Pause::SourceDeleted } else { Pause::TargetDeleted };
            self.pause_route(&route, pause);
        }
    }

    /// A target's loss shows in its marks. A source's shows only against the epoch that followed it.
    pub(crate) fn warn_routes(&mut self, id: PartitionId, epoch: LeaderEpoch, risk: Risk) {
        for route in self.routes_touching(id.topic) {
            let (is_source, partition) = (route.source.id == id.topic, id.index);
            if is_source && self.image.feed(route.target.id, partition).doubted.is_none() {
                self.change_feed(&route, partition, |feed| feed.doubted = Some(epoch));
            }
            match risk {
                Risk::Shorter => {}
                Risk::Different if is_source => {
                    self.pause_route(&route, Pause::UncleanSource { partition });
                }
                Risk::Different => self.pause_route(&route, Pause::UncleanTarget { partition }),
            }
        }
    }

    fn routes_touching(&self, topic: TopicId) -> Vec<Arc<Route>> {
        let touches = |route: &&Arc<Route>| route.source.id == topic || route.target.id == topic;
        self.image.routes().filter(touches).cloned().collect()
    }
}
