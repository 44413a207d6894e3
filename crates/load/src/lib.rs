//! Rate meters, the hot-key sketch and the reports that are made of them.
//!
//! It does not know what is done about load.

mod report;

pub use report::*;
