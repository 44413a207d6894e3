//! xxHash32 with seed zero. Go clients have it cover all that a frame inflates to.
//!
//! The libraries take half as long again, because they queue for the processor's one scalar multiplier.

use super::block::{self, Expanded, Failure};
#[cfg(target_arch = "x86_64")]
use super::wide;

pub(super) const PRIMES: [u32; 5] =
    [0x9e37_79b1, 0x85eb_ca77, 0xc2b2_ae3d, 0x27d4_eb2f, 0x1656_67b1];
pub(super) const LANE_ROTATION: u32 = 13;

/// One word for each lane.
pub(super) type Stripe = [u8; 16];
pub(super) type Lanes = [u32; 4];

pub(super) struct Hash {
    lanes: Lanes,
    length: usize,
    /// The bytes after the last whole stripe.
    tail: Stripe,
}

impl Hash {
    pub(super) fn new() -> Self {
        let lanes = [PRIMES[0].wrapping_add(PRIMES[1]), PRIMES[1], 0, PRIMES[0].wrapping_neg()];
        Self { lanes, length: 0, tail: Stripe::default() }
    }

    pub(super) fn of(bytes: &[u8]) -> u32 {
        let mut hash = Self::new();
        hash.write(bytes);
        hash.finish()
    }

    pub(super) fn write(&mut self, bytes: &[u8]) {
        let (held, missing) = (self.held(), self.length.wrapping_neg() % size_of::<Stripe>());
        let (head, rest) = bytes.split_at(missing.min(bytes.len()));
        self.tail[held..][..head.len()].copy_from_slice(head);
        if held + head.len() == size_of::<Stripe>() {
            self.lanes = absorb_plainly(self.lanes, &[self.tail]);
        }
        let (stripes, tail) = rest.as_chunks();
        self.lanes = absorb(self.lanes, stripes);
        self.tail[..tail.len()].copy_from_slice(tail);
        self.length += bytes.len();
    }

    /// Expands a block, and writes what it has filled. A failure leaves the hash as it was.
    pub(super) fn expand(&mut self, block: &[u8], output: &mut [u8]) -> Result<Expanded, Failure> {
        #[cfg(target_arch = "x86_64")]
        if self.held() == 0 && is_x86_feature_detected!("avx2") {
            #[expect(unsafe_code, reason = "only the running processor can say what it has")]
            // SAFETY: the function asks for AVX2 and nothing else.
            let (expanded, lanes, absorbed) =
                unsafe { wide::expand_and_absorb(self.lanes, block, output) }?;
            (self.lanes, self.length) = (lanes, self.length + absorbed);
            self.write(&output[absorbed..expanded.size]);
            return Ok(expanded);
        }
        block::expand(block, output).inspect(|expanded| self.write(&output[..expanded.size]))
    }

    pub(super) fn finish(&self) -> u32 {
        let [first, second, third, fourth, fifth] = PRIMES;
        let turned = self.lanes.into_iter().zip([1, 7, 12, 18]).map(|(it, by)| it.rotate_left(by));
        let merged = turned.fold(0, u32::wrapping_add);
        let start = if self.length < size_of::<Stripe>() { fifth } else { merged };
        let mut hash = start.wrapping_add(self.length as u32);
        let (words, bytes) = self.tail[..self.held()].as_chunks();
        for &word in words {
            hash = mix(hash, u32::from_le_bytes(word).wrapping_mul(third), 17, fourth);
        }
        for &byte in bytes {
            hash = mix(hash, u32::from(byte).wrapping_mul(fifth), 11, first);
        }
        hash = (hash ^ hash >> 15).wrapping_mul(second);
        hash = (hash ^ hash >> 13).wrapping_mul(third);
        hash ^ hash >> 16
    }

    fn held(&self) -> usize {
        self.length % size_of::<Stripe>()
    }
}

fn mix(state: u32, input: u32, rotation: u32, factor: u32) -> u32 {
    state.wrapping_add(input).rotate_left(rotation).wrapping_mul(factor)
}

fn absorb(lanes: Lanes, stripes: &[Stripe]) -> Lanes {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[expect(unsafe_code, reason = "only the running processor can say what it has")]
        // SAFETY: the function asks for AVX2 and nothing else.
        return unsafe { wide::absorb(lanes, stripes) };
    }
    absorb_plainly(lanes, stripes)
}

fn absorb_plainly(mut lanes: Lanes, stripes: &[Stripe]) -> Lanes {
    for stripe in stripes {
        for (lane, &word) in lanes.iter_mut().zip(stripe.as_chunks().0) {
            let input = u32::from_le_bytes(word).wrapping_mul(PRIMES[1]);
            *lane = mix(*lane, input, LANE_ROTATION, PRIMES[0]);
        }
    }
    lanes
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use twox_hash::XxHash32;

    use super::*;

    #[test]
    fn it_agrees_with_a_library_however_the_bytes_arrive() {
        for seed in 0..2000 {
            let mut rng = Rng::with_seed(seed);
            let bytes: Vec<_> = (0..seed % 300).map(|_| rng.u8(..)).collect();
            let (mut hash, mut rest) = (Hash::new(), &bytes[..]);
            while !rest.is_empty() {
                hash.write(rest.split_off(..rng.usize(..=rest.len().min(70))).unwrap());
            }
            assert_eq!([hash.finish(), Hash::of(&bytes)], [XxHash32::oneshot(0, &bytes); 2]);
            let (lanes, stripes) = (hash.lanes, bytes.as_chunks().0);
            assert_eq!(absorb_plainly(lanes, stripes), absorb(lanes, stripes), "seed {seed}");
        }
    }
}
