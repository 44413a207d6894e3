//! One LZ4 frame, whose blocks are inflated straight into the output.
//!
//! The blocks must be independent, because Java consumers can read no others.

mod block;
mod hash;
#[cfg(target_arch = "x86_64")]
mod wide;

use self::block::Failure;
use self::hash::Hash;
use super::{Compression, Invalid, Output, PIECE_BYTES, Source, Stop, take};

const DAMAGED: Invalid = Invalid::Compressed(Compression::Lz4);

const MAGIC: [u8; 4] = 0x184d_2204_u32.to_le_bytes();
/// The bit of a block's length that marks it as not compressed.
const STORED: u32 = 1 << 31;

const VERSION_1: u8 = 0x40;
const INDEPENDENT_BLOCKS: u8 = 0x20;
const BLOCK_CHECKSUMS: u8 = 0x10;
const CONTENT_SIZE: u8 = 0x08;
const CONTENT_CHECKSUM: u8 = 0x04;
const OPTIONS: u8 = BLOCK_CHECKSUMS | CONTENT_SIZE | CONTENT_CHECKSUM;

pub(super) fn inflate(mut input: &[u8], output: &mut Output<'_>) -> Result<(), Stop> {
    let mut frame = Frame::open(&mut input).ok_or(DAMAGED)?;
    loop {
        match u32::from_le_bytes(take(&mut input).ok_or(DAMAGED)?) {
            0 if frame.is_closed_by(input, output.total) => return Ok(()),
            0 => return Err(DAMAGED.into()),
            length => frame.block(length, &mut input, output)?,
        }
    }
}

struct Frame {
    flags: u8,
    max_block_bytes: usize,
    content_size: Option<u64>,
    content_hash: Option<Hash>,
}

impl Frame {
    fn open(input: &mut &[u8]) -> Option<Self> {
        let descriptor = input.strip_prefix(&MAGIC)?;
        *input = descriptor;
        let [flags, sizes @ (0x40 | 0x50 | 0x60 | 0x70)] = take(input)? else { return None };
        let content_size = match flags & CONTENT_SIZE {
            0 => None,
            _ => Some(u64::from_le_bytes(take(input)?)),
        };
        let hash = Hash::of(&descriptor[..descriptor.len() - input.len()]);
        let intact = flags & !OPTIONS == VERSION_1 | INDEPENDENT_BLOCKS
            && take(input)? == [(hash >> 8) as u8];
        let content_hash = (flags & CONTENT_CHECKSUM != 0).then(Hash::new);
        let max_block_bytes = 1 << (8 + 2 * (sizes >> 4));
        intact.then_some(Self { flags, max_block_bytes, content_size, content_hash })
    }

    fn block(
        &mut self,
        length: u32,
        input: &mut &[u8],
        output: &mut Output<'_>,
    ) -> Result<(), Stop> {
        let block = self.take_block((length & !STORED) as usize, input).ok_or(DAMAGED)?;
        if length & STORED == 0 {
            let size = self.expand(block, output)?;
            output.commit(size)?;
        } else {
            output.copy(block)?;
            self.content_hash.iter_mut().for_each(|hash| hash.write(block));
        }
        Ok(())
    }

    fn take_block<'a>(&self, length: usize, input: &mut &'a [u8]) -> Option<&'a [u8]> {
        let block = input.split_off(..length).filter(|_| length <= self.max_block_bytes)?;
        let intact =
            self.flags & BLOCK_CHECKSUMS == 0 || take(input)? == Hash::of(block).to_le_bytes();
        intact.then_some(block)
    }

    /// A block does not state its size, and a frame of small batches may allow 4 MiB. So the room
    /// starts at a guess, and grows only if the block needs it.
    fn expand(&mut self, block: &[u8], output: &mut Output<'_>) -> Result<usize, Invalid> {
        let ceiling = self.max_block_bytes.min(output.allowance());
        let mut size = PIECE_BYTES.max(4 * block.len()).min(ceiling);
        loop {
            let outcome = match &mut self.content_hash {
                Some(hash) => hash.expand(block, output.room(size)),
                None => block::expand(block, output.room(size)),
            };
            match outcome {
                Err(Failure::OutOfRoom) if size < self.max_block_bytes => {
                    output.admit(size + 1)?;
                    size = ceiling.min(4 * size);
                }
                Ok(expanded)
                    if output.source == Source::Log
                        || expanded.ends_properly(self.max_block_bytes) =>
                {
                    return Ok(expanded.size);
                }
                _ => return Err(DAMAGED),
            }
        }
    }

    fn is_closed_by(&self, trailer: &[u8], inflated: usize) -> bool {
        let hash = self.content_hash.as_ref().map(|hash| hash.finish().to_le_bytes());
        trailer == hash.as_slice().as_flattened()
            && self.content_size.is_none_or(|size| size == inflated as u64)
    }
}
