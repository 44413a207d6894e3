//! xxHash32 with seed zero. Go clients have it cover all that a frame inflates to.
//!
//! The libraries take half as long again, because they queue for the processor's one scalar multiplier.

const PRIMES: [u32; 5] = [0x9e37_79b1, 0x85eb_ca77, 0xc2b2_ae3d, 0x27d4_eb2f, 0x1656_67b1];
const LANE_ROTATION: u32 = 13;

/// One word for each lane.
type Stripe = [u8; 16];
type Lanes = [u32; 4];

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
        return unsafe { absorb_with_avx2(lanes, stripes) };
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

/// A lane is the low half of 64 bits here, because Intel multiplies those twice as fast as 32.
///
/// Each stripe waits for the one before, so the chain is kept short. The two parts of a rotated sum
/// share no bit, and can be multiplied apart: one of them then needs no shift.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn absorb_with_avx2(lanes: Lanes, stripes: &[Stripe]) -> Lanes {
    use std::arch::x86_64::{
        __m256i, _mm_set_epi64x, _mm256_add_epi32, _mm256_add_epi64, _mm256_cvtepu32_epi64,
        _mm256_extract_epi32, _mm256_mul_epu32, _mm256_set1_epi32, _mm256_setr_epi64x,
        _mm256_srli_epi32,
    };
    use std::hint::black_box;

    // Hidden from the compiler, which would otherwise put the long chain back.
    let [factor, shifted_factor, input_factor] = black_box(
        [PRIMES[0], PRIMES[0] << LANE_ROTATION, PRIMES[1]]
            .map(|factor| _mm256_set1_epi32(factor.cast_signed())),
    );
    let plus_input = |lanes: __m256i, stripe: &Stripe| {
        let bits = i128::from_le_bytes(*stripe);
        let words = _mm256_cvtepu32_epi64(_mm_set_epi64x((bits >> 64) as i64, bits as i64));
        // A wider addition than the other one, so that the compiler cannot swap the two.
        _mm256_add_epi64(lanes, _mm256_mul_epu32(words, input_factor))
    };
    let low_part = |sums| _mm256_mul_epu32(sums, shifted_factor);
    let high_part =
        |sums| _mm256_mul_epu32(_mm256_srli_epi32::<{ 32 - LANE_ROTATION as i32 }>(sums), factor);

    let Some((first, others)) = stripes.split_first() else { return lanes };
    let [a, b, c, d] = lanes.map(i64::from);
    let sums =
        others.iter().fold(plus_input(_mm256_setr_epi64x(a, b, c, d), first), |sums, next| {
            _mm256_add_epi32(plus_input(low_part(sums), next), high_part(sums))
        });
    let lanes = _mm256_add_epi32(low_part(sums), high_part(sums));
    [
        _mm256_extract_epi32::<0>(lanes),
        _mm256_extract_epi32::<2>(lanes),
        _mm256_extract_epi32::<4>(lanes),
        _mm256_extract_epi32::<6>(lanes),
    ]
    .map(i32::cast_unsigned)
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
