//! Creates, widens and deletes topics.

use carril_metadata::settings::{ResourceKind, Settings, check_overrides};
use carril_metadata::{
    Image, Overrides, Partition, Record, Resource, TRANSACTIONS_TOPIC, Topic, is_internal,
};
use carril_wire::{ErrorCode, NodeId, PartitionId, Refusal, TopicId};

use crate::internal::{Internal, internal_topic};
use crate::layout::Layout;
use crate::placement::{Census, Placer};
use crate::{AddPartitions, CreateTopic, Created, DeleteTopic, Deleted, Draft, lookup};

impl Draft<'_> {
    pub(crate) fn create_topic(&mut self, mut call: CreateTopic) -> Result<Created, Refusal> {
        self.check_available(&call.name)?;
        check_overrides(ResourceKind::Topic, &call.overrides)?;
        let settings = self.settings();
        let layout = if is_internal(&call.name) {
            let internal = Internal::named(&call.name, &settings);
            call.overrides.extend(internal.overrides());
            Layout::of_internal(&self.image, &settings, &internal)?
        } else {
            self.check_compaction_lags(&call.overrides)?;
            let layout = Layout::requested(&self.image, &settings, &call)?;
            check_capacity(&self.image, &settings, layout.count)?;
            layout
        };
        let created = Created {
            id: TopicId::random(self.rng),
            partitions: layout.count as i32,
            replication_factor: layout.factor as i16,
            overrides: call.overrides.clone(),
        };
        if !call.validate_only {
            if call.name == TRANSACTIONS_TOPIC {
                self.upgrade_logs();
            }
            self.record_topic(created.id, call.name, call.overrides);
            self.record_partitions(created.id, layout);
        }
        Ok(created)
    }

    pub(crate) fn add_partitions(&mut self, call: AddPartitions) -> Result<TopicId, Refusal> {
        let topic = lookup::topic_named(&self.image, &call.topic)?;
        check_not_internal(&self.image, topic, "resized")?;
        self.check_resizable(topic)?;
        let layout = Layout::added(&self.image, topic, call.count, call.assignment)?;
        check_capacity(&self.image, &self.settings(), layout.count)?;
        let id = topic.id;
        if !call.validate_only {
            self.record_partitions(id, layout);
        }
        Ok(id)
    }

    pub(crate) fn delete_topic(&mut self, call: DeleteTopic) -> Result<Deleted, Refusal> {
        if !self.settings().delete_topic {
            let message = "Topics cannot be deleted while delete.topic.enable is false.";
            return Err(Refusal::new(ErrorCode::TopicDeletionDisabled, message));
        }
        let topic = match &call {
            DeleteTopic::Id(id) => lookup::topic(&self.image, *id)?,
            DeleteTopic::Name(name) => lookup::topic_named(&self.image, name)?,
        };
        check_not_internal(&self.image, topic, "deleted")?;
        let deleted = Deleted { id: topic.id, name: topic.name.to_string() };
        self.record(Record::TopicDeleted(deleted.id));
        self.pause_routes_of_deleted(deleted.id);
        Ok(deleted)
    }

    fn record_topic(&mut self, id: TopicId, name: String, overrides: Overrides) {
        self.record(Record::TopicCreated(id, name));
        if !overrides.is_empty() {
            self.record(Record::Overrides(Resource::Topic(id), overrides));
        }
    }

    fn record_partitions(&mut self, topic: TopicId, layout: Layout) {
        let image = &self.image;
        let existing = image.topic(topic).map_or(&[][..], |topic| &topic.partitions);
        let first = existing.len() as i32;
        let assignment = layout.replicas.unwrap_or_else(|| {
            let cluster = self.census.get_or_insert_with(|| Census::of_cluster(image));
            let mut placer =
                Placer::new(image, image.nodes(), cluster, Census::of(existing), self.rng);
            (0..layout.count).map(|_| placer.place(layout.factor)).collect()
        });
        for (index, replicas) in (first..).zip(assignment) {
            let partition = new_partition(&self.image, replicas);
            self.record(Record::Partition(PartitionId { topic, index }, partition));
        }
    }
}

fn new_partition(image: &Image, replicas: Vec<NodeId>) -> Partition {
    let isr: Vec<_> = replicas.iter().copied().filter(|id| image.is_active(*id)).collect();
    let leader = isr.first().copied();
    Partition { replicas, isr, leader, leader_epoch: image.first_epoch(), ..Partition::default() }
}

fn check_capacity(image: &Image, settings: &Settings, count: usize) -> Result<(), Refusal> {
    let (current, limit) = (image.partition_count(), settings.max_partitions);
    if current + count > limit {
        let message = format!(
            "The cluster has {current} partitions, and {count} more would exceed the limit of \
             {limit}: delete topics or raise carril.max.partitions."
        );
        return Err(Refusal::new(ErrorCode::PolicyViolation, message));
    }
    Ok(())
}

fn check_not_internal(image: &Image, topic: &Topic, fate: &str) -> Result<(), Refusal> {
    if internal_topic(image, &topic.name).is_some() {
        let message =
            format!("Topic '{}' holds the broker's own state and cannot be {fate}.", topic.name);
        return Err(Refusal::new(ErrorCode::InvalidRequest, message));
    }
    Ok(())
}
