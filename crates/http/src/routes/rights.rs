//! Who may see and direct a route. It has no ACLs of its own, so those of its two topics decide.

use std::sync::Arc;

use carril_controller::route_named;
use carril_metadata::Route;
use carril_metadata::access::Operation::{Alter, Create, Describe, Read};
use carril_security::Resource::{Cluster, Group, Topic};

use super::refused;
use crate::access::Visitor;
use crate::failure::Failure;

/// Create does not imply Describe, yet whoever made a route must be able to watch it.
pub(super) fn may_see(visitor: &Visitor, Route { source, target, .. }: &Route) -> bool {
    let may_create = |resource| visitor.allows(Create, resource);
    visitor.sees_topic(&source.name)
        && (visitor.sees_topic(&target.name)
            || may_create(Topic(&target.name))
            || may_create(Cluster))
}

pub(super) fn may_see_keys(visitor: &Visitor, route: &Route) -> bool {
    visitor.allows(Read, Topic(&route.source.name))
}

/// A refusal does not name the route's topics.
pub(super) fn to_see(visitor: &Visitor, name: &str) -> Result<Arc<Route>, Failure> {
    let route = route_named(&visitor.view().image, name).map_err(refused)?;
    if !may_see(visitor, route) {
        let hidden =
            if visitor.sees_topic(&route.source.name) { &route.target } else { &route.source };
        return Err(visitor.deny(Describe, Topic(&hidden.name), "DESCRIBE on this route's topics"));
    }
    visitor.require(Describe, Topic(&route.source.name))?;
    Ok(route.clone())
}

pub(super) fn to_create(visitor: &Visitor, source: &str, target: &str) -> Result<(), Failure> {
    visitor.require(Read, Topic(source))?;
    visitor.require_create(target)
}

/// Create on the cluster will not do here: it gives no say over topics that exist.
pub(super) fn to_change(visitor: &Visitor, name: &str) -> Result<(), Failure> {
    let route = to_see(visitor, name)?;
    visitor.require(Read, Topic(&route.source.name))?;
    let target = Topic(&route.target.name);
    visitor.require(if visitor.allows(Alter, target) { Alter } else { Create }, target)
}

/// What it takes to fetch the one group's offsets, and to commit the other's.
pub(super) fn to_move(visitor: &Visitor, name: &str, from: &str, to: &str) -> Result<(), Failure> {
    let route = to_see(visitor, name)?;
    visitor.require(Describe, Group(from))?;
    visitor.require(Read, Group(to))?;
    visitor.require(Read, Topic(&route.target.name))
}
