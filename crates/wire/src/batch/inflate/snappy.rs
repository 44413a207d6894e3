//! Snappy: one raw block from librdkafka, or many in the xerial framing of the Java client.

use super::{Compression, Invalid, Output, Stop, take};

const DAMAGED: Invalid = Invalid::Compressed(Compression::Snappy);

const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
/// Two version numbers, which clients have written in either byte order.
const XERIAL_VERSIONS_LEN: usize = 8;
/// Snappy's densest element yields 64 bytes from 3.
const MAX_RATIO: usize = 22;

pub(super) fn inflate(input: &[u8], output: &mut Output<'_>) -> Result<(), Stop> {
    let Some(framed) = input.strip_prefix(XERIAL_MAGIC) else { return block(input, output) };
    let mut blocks = framed.get(XERIAL_VERSIONS_LEN..).ok_or(DAMAGED)?;
    while !blocks.is_empty() {
        let length = u32::from_be_bytes(take(&mut blocks).ok_or(DAMAGED)?);
        block(blocks.split_off(..length as usize).ok_or(DAMAGED)?, output)?;
    }
    Ok(())
}

fn block(input: &[u8], output: &mut Output<'_>) -> Result<(), Stop> {
    let stated = snap::raw::decompress_len(input).ok();
    let size = stated.filter(|size| size / MAX_RATIO <= input.len()).ok_or(DAMAGED)?;
    output.admit(size)?;
    snap::raw::Decoder::new().decompress(input, output.room(size)).map_err(|_| DAMAGED)?;
    output.commit(size).map(drop)
}
