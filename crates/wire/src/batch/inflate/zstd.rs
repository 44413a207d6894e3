//! Zstandard frames, through a context that each thread reuses.

use std::cell::Cell;

use zstd::zstd_safe::{DCtx, DParameter, InBuffer, OutBuffer, ResetDirective};

use super::{Compression, Invalid, Output, PIECE_BYTES, Stop};

const DAMAGED: Invalid = Invalid::Compressed(Compression::Zstd);

/// The window that the highest compression level asks for, 128 MiB. It is only address space: no
/// more of it is touched than the batch is allowed to inflate to.
const MAX_WINDOW_LOG: u32 = 27;
/// The largest context that a thread keeps. The default level's window of 2 MiB fits.
const MAX_RETAINED_BYTES: usize = 3 * 1024 * 1024;

thread_local! {
    static CONTEXT: Cell<Option<DCtx<'static>>> = const { Cell::new(None) };
}

pub(super) fn inflate(input: &[u8], output: &mut Output<'_>) -> Result<(), Stop> {
    let mut context = CONTEXT.take().unwrap_or_else(new_context);
    let outcome = frames(&mut context, input, output);
    if context.sizeof() <= MAX_RETAINED_BYTES && context.reset(ResetDirective::SessionOnly).is_ok()
    {
        CONTEXT.set(Some(context));
    }
    outcome
}

fn new_context() -> DCtx<'static> {
    let mut context = DCtx::create();
    let bounded = context.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG));
    bounded.expect("zstd supports a window of this size");
    context
}

fn frames(context: &mut DCtx<'_>, bytes: &[u8], output: &mut Output<'_>) -> Result<(), Stop> {
    let mut input = InBuffer::around(bytes);
    loop {
        let mut room = OutBuffer::around(output.room(PIECE_BYTES));
        let awaited = context.decompress_stream(&mut room, &mut input).map_err(|_| DAMAGED)?;
        let written = room.pos();
        output.commit(written)?;
        match (bytes.len() - input.pos(), awaited) {
            (0, 0) => return Ok(()),
            (0, _) if written < PIECE_BYTES => return Err(DAMAGED.into()),
            _ => {}
        }
    }
}
