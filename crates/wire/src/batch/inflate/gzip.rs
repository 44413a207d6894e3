//! Gzip members (RFC 1952) around a deflate state that each thread reuses.

use std::cell::Cell;

use flate2::{Crc, Decompress, FlushDecompress, Status};

use super::{Compression, Invalid, Output, PIECE_BYTES, Stop, take};

const DAMAGED: Invalid = Invalid::Compressed(Compression::Gzip);

const HAS_HEADER_CRC: u8 = 0x02;
const HAS_EXTRA: u8 = 0x04;
const HAS_NAME: u8 = 0x08;
const HAS_COMMENT: u8 = 0x10;
const RESERVED: u8 = 0xe0;

thread_local! {
    static STATE: Cell<Option<Decompress>> = const { Cell::new(None) };
}

pub(super) fn inflate(mut input: &[u8], output: &mut Output<'_>) -> Result<(), Stop> {
    let mut state = STATE.take().unwrap_or_else(|| Decompress::new(false));
    let mut outcome = Ok(());
    while outcome.is_ok() && !input.is_empty() {
        state.reset(false);
        outcome = member(&mut state, &mut input, output);
    }
    STATE.set(Some(state));
    outcome
}

fn member(state: &mut Decompress, input: &mut &[u8], output: &mut Output<'_>) -> Result<(), Stop> {
    skip_header(input).ok_or(DAMAGED)?;
    let mut crc = Crc::new();
    loop {
        let (status, written) = step(state, input, output.room(PIECE_BYTES)).ok_or(DAMAGED)?;
        crc.update(output.commit(written)?);
        if status == Status::StreamEnd {
            let trailer = [take(input), take(input)].map(|field| field.map(u32::from_le_bytes));
            let intact = trailer == [Some(crc.sum()), Some(crc.amount())];
            return if intact { Ok(()) } else { Err(DAMAGED.into()) };
        }
    }
}

/// Inflates into `room`. A step that gets nowhere means that the input is cut short.
fn step(state: &mut Decompress, input: &mut &[u8], room: &mut [u8]) -> Option<(Status, usize)> {
    let before = (state.total_in(), state.total_out());
    let status = state.decompress(input, room, FlushDecompress::None).ok()?;
    let (read, written) = (state.total_in() - before.0, state.total_out() - before.1);
    input.split_off(..read as usize)?;
    (status == Status::StreamEnd || read + written > 0).then_some((status, written as usize))
}

fn skip_header(input: &mut &[u8]) -> Option<()> {
    let whole = *input;
    let [0x1f, 0x8b, 8, flags, ..] = take::<10>(input)? else { return None };
    if flags & HAS_EXTRA != 0 {
        let length = u16::from_le_bytes(take(input)?);
        input.split_off(..usize::from(length))?;
    }
    for _ in 0..(flags & (HAS_NAME | HAS_COMMENT)).count_ones() {
        input.split_off(..=input.iter().position(|&byte| byte == 0)?)?;
    }
    if flags & HAS_HEADER_CRC != 0 {
        let mut crc = Crc::new();
        crc.update(&whole[..whole.len() - input.len()]);
        take(input).filter(|&stated| u16::from_le_bytes(stated) == crc.sum() as u16)?;
    }
    (flags & RESERVED == 0).then_some(())
}
