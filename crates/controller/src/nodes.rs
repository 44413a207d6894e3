//! Nodes come, fall silent, stop and leave; their partitions follow.

use carril_metadata::{Duty, Image, Node, NodeState, Record, is_internal};
use carril_wire::{ErrorCode, Incarnation, NodeId, Refusal};

use crate::transition::{Transition, best_copies};
use crate::{Draft, Fence, Register, Stop, Unfence, UnregisterNode, lookup};

/// Every node's registration is in every image and every metadata reply.
const MAX_NODES: usize = 1000;

/// What a new run has of the logs that the registered one held.
#[derive(Clone, Copy)]
enum Inheritance {
    Everything,
    WhatWasSynced,
    Nothing,
}

impl Inheritance {
    fn of(node: &Node, previous: Option<Incarnation>, registered: Option<&Node>) -> Self {
        match registered.filter(|registered| registered.directory == node.directory) {
            Some(registered) if previous == Some(registered.incarnation) => Self::Everything,
            Some(_) => Self::WhatWasSynced,
            None => Self::Nothing,
        }
    }

    fn apply(self, node: NodeId, transition: &mut Transition) {
        match self {
            Self::Everything => transition.leave_isr(node),
            Self::WhatWasSynced => transition.distrust(node),
            Self::Nothing => {
                transition.write_off(node);
                transition.mark_damaged(node);
            }
        }
    }
}

impl Draft<'_> {
    pub(crate) fn register(
        &mut self,
        Register { node, previous }: Register,
    ) -> Result<(), Refusal> {
        let id = node.id;
        let registered = self.image.node(id);
        match registered {
            Some(registered) if registered.incarnation == node.incarnation => return Ok(()),
            Some(_) => {}
            None => check_room(&self.image)?,
        }
        let inheritance = Inheritance::of(&node, previous, registered);
        let is_newcomer = registered.is_none() && has_users_topics(&self.image);
        self.record(Record::Node(Node { state: NodeState::Active, ..node }));
        if is_newcomer && self.outdated.is_none_or(|oldest| oldest.format >= 2) {
            self.record(Record::Duty(id, Some(Duty::Fill)));
        }
        self.sweep(|transition| inheritance.apply(id, transition));
        Ok(())
    }

    pub(crate) fn fence(&mut self, Fence { node, incarnation }: Fence) -> Result<(), Refusal> {
        let run = lookup::run(&self.image, node, incarnation)?;
        if run.state != NodeState::Fenced {
            self.record(Record::Node(Node { state: NodeState::Fenced, ..run.clone() }));
            self.sweep(|transition| transition.leave_isr(node));
        }
        Ok(())
    }

    pub(crate) fn unfence(&mut self, call: Unfence) -> Result<(), Refusal> {
        let run = lookup::run(&self.image, call.node, call.incarnation)?;
        if run.state == NodeState::Fenced {
            self.record(Record::Node(Node { state: NodeState::Active, ..run.clone() }));
            self.sweep(|_| ());
        }
        Ok(())
    }

    pub(crate) fn stop(&mut self, Stop { node, incarnation }: Stop) -> Result<(), Refusal> {
        let run = lookup::run(&self.image, node, incarnation)?;
        if run.state == NodeState::Active {
            self.record(Record::Node(Node { state: NodeState::Stopping, ..run.clone() }));
            // Any transition relieves a stopping leader where it can.
            self.sweep(|transition| {
                if transition.before().leader != Some(node) {
                    transition.leave_isr(node);
                }
            });
        }
        Ok(())
    }

    pub(crate) fn unregister(&mut self, UnregisterNode(id): UnregisterNode) -> Result<(), Refusal> {
        if lookup::node(&self.image, id)?.state == NodeState::Active {
            let message =
                format!("Node {id} is running: move its replicas away and stop it first.");
            return Err(Refusal::new(ErrorCode::InvalidRequest, message));
        }
        check_dispensable(&self.image, id)?;
        self.record(Record::NodeRemoved(id));
        self.sweep(|transition| transition.write_off(id));
        Ok(())
    }
}

fn has_users_topics(image: &Image) -> bool {
    image.topics().any(|topic| !is_internal(&topic.name))
}

fn check_room(image: &Image) -> Result<(), Refusal> {
    if image.nodes().count() >= MAX_NODES {
        let message = format!("A cluster has at most {MAX_NODES} nodes: unregister retired ones.");
        return Err(Refusal::new(ErrorCode::PolicyViolation, message));
    }
    Ok(())
}

fn check_dispensable(image: &Image, node: NodeId) -> Result<(), Refusal> {
    let mut dependent =
        image.partitions().filter(|(_, partition)| best_copies(partition) == [node]);
    let Some((first, _)) = dependent.next() else { return Ok(()) };
    let message = format!(
        "Node {node} holds the only up-to-date copy of {} partition(s), among them {}-{}. Start it \
         and reassign them, or give their latest records up: hold an unclean election or delete \
         the topic.",
        dependent.count() + 1,
        lookup::topic(image, first.topic)?.name,
        first.index,
    );
    Err(Refusal::new(ErrorCode::InvalidRequest, message))
}
