//! `carril produce` and `carril consume`: the commands that speak Kafka's protocol.

mod advice;
mod args;
pub mod consume;
mod input;
mod json;
mod output;
pub mod produce;

use clap::builder::{NonEmptyStringValueParser, TypedValueParser};

use super::client::block_on;
use crate::exit::Failure;
use crate::signals::Endings;

/// What the protocol's strings can hold.
const MAX_NAME_BYTES: usize = i16::MAX as usize;

/// For the name of a topic or group.
fn name() -> impl TypedValueParser<Value = String> {
    let check = |name: String| if name.len() > MAX_NAME_BYTES { Err("too long") } else { Ok(name) };
    NonEmptyStringValueParser::new().try_map(check)
}

/// Runs `work`, which has to heed the signals itself.
fn drive(work: impl AsyncFnOnce(Endings) -> Result<(), Failure>) -> Result<(), Failure> {
    block_on(async { work(Endings::catch()?).await })?
}
