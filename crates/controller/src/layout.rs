//! Checks how many partitions and replicas a request asks for, before any is allocated.

use carril_metadata::settings::Settings;
use carril_metadata::{Image, Topic};
use carril_wire::{ErrorCode, NodeId, Refusal};

use crate::internal::Internal;
use crate::lookup::{self, bad_assignment};
use crate::{CreateTopic, policy};

/// Bounds the size of one metadata change.
const MAX_NEW_PARTITIONS: usize = 10_000;

/// New partitions that have passed every check.
pub(crate) struct Layout {
    pub count: usize,
    pub factor: usize,
    /// `None` leaves the choice to placement.
    pub replicas: Option<Vec<Vec<NodeId>>>,
}

impl Layout {
    pub fn requested(
        image: &Image,
        settings: &Settings,
        call: &CreateTopic,
    ) -> Result<Self, Refusal> {
        if call.assignment.is_empty() {
            let count = positive(call.partitions, ErrorCode::InvalidPartitions, "partition count")?;
            let factor = call.replication_factor.map(i32::from);
            let factor =
                positive(factor, ErrorCode::InvalidReplicationFactor, "replication factor")?;
            let count = count.unwrap_or(settings.num_partitions);
            return Self::placed(
                image,
                count,
                factor.unwrap_or_else(|| policy::default_replication_factor(settings, image)),
            );
        }
        if call.partitions.is_some() || call.replication_factor.is_some() {
            let message = "With a manual assignment, leave the partition count and the replication \
                           factor at -1.";
            return Err(Refusal::new(ErrorCode::InvalidRequest, message));
        }
        check_count(call.assignment.len())?;
        let replicas = in_index_order(&call.assignment)?;
        Self::manual(image, replicas[0].len(), replicas)
    }

    pub fn of_internal(
        image: &Image,
        settings: &Settings,
        topic: &Internal,
    ) -> Result<Self, Refusal> {
        let factor = topic.factor.min(policy::expected_nodes(settings, image));
        Self::placed(image, topic.partitions, factor)
    }

    pub fn added(
        image: &Image,
        topic: &Topic,
        total: i32,
        assignment: Option<Vec<Vec<NodeId>>>,
    ) -> Result<Self, Refusal> {
        let current = topic.partitions.len();
        let count = usize::try_from(total).unwrap_or(0).saturating_sub(current);
        if count == 0 {
            let message = format!(
                "The topic has {current} partition(s): ask for more than that, not {total}."
            );
            return Err(Refusal::new(ErrorCode::InvalidPartitions, message));
        }
        let factor = topic.partitions[0].target_factor();
        let Some(replicas) = assignment else { return Self::placed(image, count, factor) };
        if replicas.len() != count {
            let given = replicas.len();
            return Err(bad_assignment(format!(
                "{count} partition(s) are new, but {given} assigned."
            )));
        }
        check_count(count)?;
        Self::manual(image, factor, replicas)
    }

    fn placed(image: &Image, count: usize, factor: usize) -> Result<Self, Refusal> {
        check_count(count)?;
        let registered = image.nodes().count();
        let message = if factor > registered {
            format!(
                "The replication factor is {factor}, but {registered} node(s) have registered: \
                 start more nodes, or ask for fewer replicas."
            )
        } else if !image.nodes().any(|node| image.is_active(node.id)) {
            "No node is active to lead new partitions: start one.".into()
        } else {
            return Ok(Self { count, factor, replicas: None });
        };
        Err(Refusal::new(ErrorCode::InvalidReplicationFactor, message))
    }

    fn manual(image: &Image, factor: usize, replicas: Vec<Vec<NodeId>>) -> Result<Self, Refusal> {
        replicas.iter().try_for_each(|replicas| check_assigned(image, factor, replicas))?;
        Ok(Self { count: replicas.len(), factor, replicas: Some(replicas) })
    }
}

fn positive(value: Option<i32>, code: ErrorCode, what: &str) -> Result<Option<usize>, Refusal> {
    match value {
        Some(value @ ..=0) => {
            let message = format!("The {what} is {value}: give 1 or more, or -1 for the default.");
            Err(Refusal::new(code, message))
        }
        _ => Ok(value.map(|value| value as usize)),
    }
}

fn in_index_order(assignment: &[(i32, Vec<NodeId>)]) -> Result<Vec<Vec<NodeId>>, Refusal> {
    let mut sorted: Vec<_> = assignment.iter().collect();
    sorted.sort_by_key(|(index, _)| *index);
    if (0..).zip(&sorted).any(|(expected, (index, _))| *index != expected) {
        let last = sorted.len() - 1;
        return Err(bad_assignment(format!("Assign partitions 0 to {last}, each exactly once.")));
    }
    Ok(sorted.into_iter().map(|(_, replicas)| replicas.clone()).collect())
}

fn check_assigned(image: &Image, factor: usize, replicas: &[NodeId]) -> Result<(), Refusal> {
    lookup::check_replicas(image, replicas)?;
    let message = if replicas.len() != factor {
        format!("Every partition needs {factor} replica(s), but one has {}.", replicas.len())
    } else if !replicas.iter().any(|id| image.is_active(*id)) {
        "No node of one partition is active: start one, or assign a running node.".into()
    } else {
        return Ok(());
    };
    Err(bad_assignment(message))
}

fn check_count(count: usize) -> Result<(), Refusal> {
    if count > MAX_NEW_PARTITIONS {
        let message = format!(
            "A request adds at most {MAX_NEW_PARTITIONS} partitions to a topic, not {count}: add \
             them in steps."
        );
        return Err(Refusal::new(ErrorCode::PolicyViolation, message));
    }
    Ok(())
}
