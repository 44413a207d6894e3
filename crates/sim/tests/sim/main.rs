//! The random runs, and scripted scenarios on the same simulator.

mod random;
