//! Rate meters, the hot-key sketch and the reports that are made of them.
//!
//! Start at [`Activity`]. Time is an argument, and nothing here knows what is done about load.

mod activity;
mod budget;
mod heat;
mod key;
mod meter;
mod pace;
mod report;
mod sample;
mod sketch;
mod timeline;

pub use activity::Activity;
pub use budget::{KeyBudget, MAX_SKETCHES};
pub use heat::{Heat, KeyShare, Ranking, Spot};
pub use key::{Key, MAX_KEY_BYTES};
pub use meter::{Meter, SPAN};
pub use pace::Pace;
pub use report::*;
pub use sample::Sample;
pub use timeline::Timeline;
