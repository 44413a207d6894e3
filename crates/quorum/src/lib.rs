//! A replicated log of opaque entries, on openraft.
//!
//! [`Quorum`] is the entry point. It knows neither what an entry means, which is the business of a
//! [`Machine`], nor where a peer lives, which is the business of a [`Transport`].
//!
//! openraft reports routine events at every level, so filter the tracing target `openraft` out.
//! What an operator needs is logged under this crate's own target.

mod applier;
mod envelope;
mod error;
mod format;
mod inbound;
mod interface;
mod membership;
mod message;
mod outbound;
mod quorum;
mod raft;
mod runtime;
mod scope;
mod status;
mod steward;
mod store;
mod suspicion;
mod watch;

pub use error::{ChangeError, Failure, HandleError, OpenError, ProposeError};
pub use interface::{
    MAX_ENTRY_BYTES, MAX_MESSAGE_BYTES, Machine, MachineError, Member, Options, Timing, Transport,
    Unreachable,
};
pub use quorum::Quorum;
pub use status::{Leadership, Progress, Status};
pub use store::{Verified, verify};

#[cfg(test)]
mod tests;
