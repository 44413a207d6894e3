//! One LZ4 block: runs of literal bytes, each but the last followed by a copy of earlier output.
//!
//! This is here for its speed. `lz4_flex` takes a quarter longer, and the C library accepts a copy from
//! a distance of zero, which some consumers cannot read.

use std::ops::Range;

use super::take;

/// A length of this much in a token goes on in the bytes that follow.
const OPEN_LENGTH: usize = 15;
const MIN_COPY: usize = 4;
const SHORT_COPY: usize = MIN_COPY + OPEN_LENGTH - 1;
const SHORT_LITERALS: usize = 16;
/// What a usual sequence may look at, and what its pieces may cover.
const WINDOW: usize = 32;
const ROOM: usize = 64;
const LAST_LITERALS: usize = 5;
const LAST_COPY_MARGIN: usize = 12;
/// A token, literals, a distance and one byte of length.
const LONGEST_USUAL_SEQUENCE: usize = 1 + (OPEN_LENGTH - 1) + 2 + 1;
// After a usual sequence come a token and at least the margin, so its copy need not be noted.
const _: () = assert!(WINDOW - LONGEST_USUAL_SEQUENCE > LAST_COPY_MARGIN);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Failure {
    Damaged,
    OutOfRoom,
}

pub(super) struct Expanded {
    /// How many bytes at the start of the output the block has filled. The rest may have changed.
    pub size: usize,
    /// What the last copy filled. One that ends 12 bytes or more before `size` may be passed over.
    last_copy: Option<Range<usize>>,
}

impl Expanded {
    /// Whether it ends as the C library demands, with which librdkafka and Java read.
    pub(super) fn ends_properly(&self, max_block_bytes: usize) -> bool {
        let is_early = |copy: &Range<usize>| {
            copy.end + LAST_LITERALS <= self.size
                && copy.start + LAST_COPY_MARGIN <= max_block_bytes
        };
        self.last_copy.as_ref().is_none_or(is_early)
    }
}

// On its own, so that the loop keeps all of its state in registers.
#[inline(never)]
pub(super) fn expand(block: &[u8], output: &mut [u8]) -> Result<Expanded, Failure> {
    expand_showing(block, output, |_| {})
}

/// Between sequences, `show` gets the output that is final so far.
#[inline(always)]
pub(super) fn expand_showing(
    mut block: &[u8],
    output: &mut [u8],
    mut show: impl FnMut(&[u8]),
) -> Result<Expanded, Failure> {
    let (mut filled, mut last_copy) = (0, None);
    loop {
        while let Some(after) = usual_sequence(block, output, filled) {
            show(&output[..filled]);
            (block, filled) = after;
        }
        let token = usize::from(*block.split_off_first().ok_or(Failure::Damaged)?);
        let count = length(token >> 4, &mut block)?;
        let literals = block.split_off(..count).ok_or(Failure::Damaged)?;
        output.get_mut(filled..filled + count).ok_or(Failure::OutOfRoom)?.copy_from_slice(literals);
        filled += count;
        if block.is_empty() {
            return Ok(Expanded { size: filled, last_copy });
        }
        let distance = u16::from_le_bytes(take(&mut block).ok_or(Failure::Damaged)?);
        let count = MIN_COPY + length(token & OPEN_LENGTH, &mut block)?;
        repeat(output, filled, distance.into(), count)?;
        (last_copy, filled) = (Some(filled..filled + count), filled + count);
    }
}

/// Moves pieces of fixed sizes, whose excess the next sequence overwrites. Gives what is left of the
/// block and how much is filled, unless the sequence is long, copies the latest output, is damaged or
/// lies near an end.
#[inline(always)]
fn usual_sequence<'a>(block: &'a [u8], output: &mut [u8], at: usize) -> Option<(&'a [u8], usize)> {
    let window: &[u8; WINDOW] = block.first_chunk()?;
    let (earlier, later) = output.split_at_mut_checked(at)?;
    let room: &mut [u8; ROOM] = later.first_chunk_mut()?;
    let token = usize::from(window[0]);
    let (literals, count) = (token >> 4, MIN_COPY + (token & OPEN_LENGTH));
    if literals == OPEN_LENGTH {
        return None;
    }
    room[..SHORT_LITERALS].copy_from_slice(&window[1..][..SHORT_LITERALS]);
    let distance = usize::from(u16::from_le_bytes([window[literals + 1], window[literals + 2]]));
    let source = earlier.get((at + literals).wrapping_sub(distance)..)?;
    if count <= SHORT_COPY {
        room[literals..][..SHORT_COPY].copy_from_slice(source.get(..SHORT_COPY)?);
        return Some((&block[literals + 3..], at + literals + count));
    }
    let more = window[literals + 3];
    if more == u8::MAX {
        return None;
    }
    let count = count + usize::from(more);
    later.get_mut(literals..literals + count)?.copy_from_slice(source.get(..count)?);
    Some((&block[literals + 4..], at + literals + count))
}

fn length(in_token: usize, rest: &mut &[u8]) -> Result<usize, Failure> {
    let (mut length, mut is_open) = (in_token, in_token == OPEN_LENGTH);
    while is_open {
        let more = *rest.split_off_first().ok_or(Failure::Damaged)?;
        (length, is_open) = (length + usize::from(more), more == u8::MAX);
    }
    Ok(length)
}

/// A copy may run into its own output, and then repeats it.
fn repeat(output: &mut [u8], mut to: usize, distance: usize, count: usize) -> Result<(), Failure> {
    let from = to.checked_sub(distance).filter(|&from| from < to).ok_or(Failure::Damaged)?;
    let output = output.get_mut(..to + count).ok_or(Failure::OutOfRoom)?;
    while to < output.len() {
        let piece = (to - from).min(output.len() - to);
        output.copy_within(from..from + piece, to);
        to += piece;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use lz4_flex::block::{compress_into, decompress_into, get_maximum_output_size};
    use twox_hash::XxHash32;

    use super::super::hash::Hash;
    use super::*;

    /// Literals and copies of every length and distance that the decoder tells apart.
    fn repetitive(rng: &mut Rng) -> Vec<u8> {
        let mut plain = vec![rng.u8(..)];
        for _ in 0..rng.usize(..60) {
            let [literals, count, distance] = [(); 3].map(|()| rng.usize(..600) >> rng.u8(..8));
            plain.extend((0..literals).map(|_| rng.u8(..)));
            let from = plain.len().saturating_sub(distance + 1);
            (from..from + count).for_each(|at| plain.push(plain[at]));
        }
        plain
    }

    fn filled_by(block: &[u8], output: &mut [u8]) -> Result<usize, Failure> {
        expand(block, output).map(|expanded| expanded.size)
    }

    fn compress(plain: &[u8]) -> Vec<u8> {
        let mut block = vec![0; get_maximum_output_size(plain.len())];
        let size = compress_into(plain, &mut block).unwrap();
        block[..size].to_vec()
    }

    #[test]
    fn a_block_fills_exactly_its_size_and_wants_no_more_room() {
        for seed in 0..500 {
            let mut rng = Rng::with_seed(seed);
            let plain = repetitive(&mut rng);
            let block = compress(&plain);
            for spare in [0, rng.usize(..2 * ROOM)] {
                let mut output = vec![0; plain.len() + spare];
                assert_eq!(filled_by(&block, &mut output), Ok(plain.len()), "seed {seed}");
                assert!(output.starts_with(&plain), "seed {seed}");
            }
            let mut output = vec![0; rng.usize(..plain.len())];
            assert_eq!(filled_by(&block, &mut output), Err(Failure::OutOfRoom), "seed {seed}");
        }
    }

    #[test]
    fn a_hash_that_expands_blocks_covers_what_they_filled_and_no_failed_attempt() {
        for seed in 0..500 {
            let mut rng = Rng::with_seed(seed);
            let (mut hash, mut all) = (Hash::new(), Vec::new());
            for _ in 0..3 {
                let mut plain = repetitive(&mut rng);
                plain.resize(plain.len().next_multiple_of([1, 16][rng.usize(..2)]), 0);
                let (block, mut output) = (compress(&plain), vec![0; plain.len() + ROOM]);
                assert!(hash.expand(&block, &mut output[..plain.len() - 1]).is_err());
                assert_eq!(hash.expand(&block, &mut output).map(|it| it.size), Ok(plain.len()));
                assert!(output.starts_with(&plain), "seed {seed}");
                all.extend(plain);
            }
            assert_eq!(hash.finish(), XxHash32::oneshot(0, &all), "seed {seed}");
        }
    }

    #[test]
    fn a_damaged_block_is_read_or_refused_as_by_a_library() {
        let (mut ours, mut theirs) = (vec![0; 1 << 17], vec![0; 1 << 17]);
        let mut refused = 0;
        for seed in 0..3000 {
            let mut rng = Rng::with_seed(seed);
            let mut block = compress(&repetitive(&mut rng));
            let at = rng.usize(..block.len());
            match rng.u8(..4) {
                0 => block.truncate(at),
                1 => block[at..].iter_mut().take(2).for_each(|byte| *byte = 0),
                _ => block[at] = rng.u8(..),
            }
            let read = filled_by(&block, &mut ours).ok().map(|size| &ours[..size]);
            let wanted = decompress_into(&block, &mut theirs).ok().map(|size| &theirs[..size]);
            assert_eq!(read, wanted, "seed {seed}");
            refused += usize::from(read.is_none());
        }
        assert!((500..2500).contains(&refused), "{refused}");
    }

    #[test]
    fn a_copy_from_outside_the_output_is_refused_in_any_sequence() {
        for (distance, outcome) in
            [(0, Err(Failure::Damaged)), (1, Ok(129)), (65, Ok(129)), (66, Err(Failure::Damaged))]
        {
            // 60 literals and a copy of 4; one literal and the copy in question; 60 literals.
            let run = [&[0xf0, 45][..], &[7; 60]].concat();
            let block = [&run[..], &[1, 0, 0x10, 7, distance, 0], &run].concat();
            assert_eq!(filled_by(&block, &mut [0; 1000]), outcome, "{distance}");
        }
    }

    #[test]
    fn a_proper_end_has_five_literals_and_no_copy_in_a_full_block_s_last_twelve_bytes() {
        for (literals, spare, is_proper) in [
            (0, 99, false),
            (4, 99, false),
            (5, 99, true),
            (5, 2, false),
            (5, 3, true),
            (8, 0, true),
        ] {
            let block = [&[0x10, 7, 1, 0, literals << 4][..], &vec![7; literals.into()]].concat();
            let expanded = expand(&block, &mut [0; 1000]).unwrap();
            assert_eq!(
                expanded.ends_properly(expanded.size + spare),
                is_proper,
                "{literals} {spare}"
            );
        }
        assert!(expand(&[0x10, 7], &mut [0]).unwrap().ends_properly(1));
    }
}
