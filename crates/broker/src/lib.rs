//! Runs the cores against disk, peers and the clock.
