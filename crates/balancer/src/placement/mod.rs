//! Evens out leaders and replicas between nodes.
