//! The router, driven through its public interface.

mod cutting;
mod lanes;
mod replays;
mod resuming;
mod source;
mod spreading;
