//! Drives a real one-node broker through its door, over loopback.

mod access;
mod acls;
mod client;
mod cluster;
mod configs;
mod connections;
mod consumers;
mod coverage;
mod fetch;
mod groups;
mod like_kafka;
mod listening;
mod manual;
mod memory;
mod node;
mod quotas;
mod records;
mod requests;
mod sasl;
mod topics;
mod transactions;
mod users;

/// Makes a test of each scenario, and lists them all for the tests of coverage.
#[macro_export]
macro_rules! scenarios {
    ($($name:ident),+ $(,)?) => {
        pub const SCENARIOS: &[fn(&mut $crate::client::Client)] = &[$($name),+];

        mod scenario {
            $(#[test]
            fn $name() {
                super::$name(&mut $crate::node::Node::start(&[]).client());
            })+
        }
    };
}
