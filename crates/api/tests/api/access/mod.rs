//! Who may do what. `make compare-acls` runs the tests in `parity` against Apache Kafka too.

mod listeners;
mod manual;
mod parity;
mod requests;
mod revoking;
mod samples;
mod stage;
mod strangers;
