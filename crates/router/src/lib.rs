//! A route's decisions: the lane of each record, which keys to spread, and where to resume.
//!
//! Start at [`Cut`]. Nothing here knows how records are read or written, or what time it is.

mod census;
mod cut;
mod lanes;
pub mod note;
mod resume;
mod spreader;

pub use census::Census;
pub use cut::{Cut, Limits, OFFSET_HEADER, Round};
pub use lanes::{Lanes, Place, key_hash, murmur2};
pub use resume::{Findings, Verdict, mark_id};
pub use spreader::{MAX_SPREAD_KEYS, Spreader, Window};
