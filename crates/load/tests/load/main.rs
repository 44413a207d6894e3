//! Meters and sketches under simulated traffic. A failure names its seed.

mod ages;
mod bounds;
mod keys;
mod names;
mod paces;
mod ranking;
mod rates;
mod rig;
