//! Plans moves from a view of the load: of partitions between [`consumers`], and of leaders and
//! replicas between nodes ([`placement`]).
//!
//! A core: a plan comes with its reason and predicted effect, and so does an abstention. How a plan
//! is carried out is not known here.

pub mod consumers;
pub mod placement;
