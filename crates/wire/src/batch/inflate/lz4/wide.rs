//! The hash's four lanes in one AVX2 register.
//!
//! A lane is the low half of 64 bits here, because Intel multiplies those twice as fast as 32.

use std::arch::x86_64::{
    __m256i, _mm_set_epi64x, _mm256_add_epi32, _mm256_add_epi64, _mm256_cvtepu32_epi64,
    _mm256_extract_epi32, _mm256_mul_epu32, _mm256_set1_epi32, _mm256_setr_epi64x,
    _mm256_srli_epi32,
};
use std::hint::black_box;

use super::block::{self, Expanded, Failure};
use super::hash::{LANE_ROTATION, Lanes, PRIMES, Stripe};

const INVERSE_OF_FIRST_PRIME: u32 = 0x0e8b_2f51;
const _: () = assert!(PRIMES[0].wrapping_mul(INVERSE_OF_FIRST_PRIME) == 1);
/// Few enough that the processor works through them while it decodes on.
const STRIPES_AT_ONCE: usize = 6;
/// Output that is younger is still on its way to the cache.
const LAG_BYTES: usize = 256;

#[target_feature(enable = "avx2")]
pub(super) fn absorb(lanes: Lanes, stripes: &[Stripe]) -> Lanes {
    let mut wide = Wide::new(lanes);
    wide.absorb(stripes);
    wide.lanes()
}

/// Expands a block and absorbs the start of its output, whose length is returned too. The decoder and
/// the hash each wait mostly for their own last step, so together they take little longer than one.
#[target_feature(enable = "avx2")]
#[inline(never)]
pub(super) fn expand_and_absorb(
    lanes: Lanes,
    block: &[u8],
    output: &mut [u8],
) -> Result<(Expanded, Lanes, usize), Failure> {
    let (mut wide, mut absorbed) = (Wide::new(lanes), 0);
    let expanded = block::expand_showing(block, output, |filled| {
        if let Some(due) = filled.get(absorbed..).and_then(<[u8]>::first_chunk::<LAG_BYTES>) {
            wide.absorb(&due.as_chunks().0[..STRIPES_AT_ONCE]);
            absorbed += STRIPES_AT_ONCE * size_of::<Stripe>();
        }
    })?;
    Ok((expanded, wide.lanes(), absorbed))
}

/// Each stripe waits for the one before, so the chain is kept short. The two parts of a rotated sum
/// share no bit, and can be multiplied apart: one of them then needs no shift.
struct Wide {
    /// The lanes before their latest rotation and product.
    sums: __m256i,
    factor: __m256i,
    shifted_factor: __m256i,
    input_factor: __m256i,
}

impl Wide {
    #[target_feature(enable = "avx2")]
    #[inline]
    fn new(lanes: Lanes) -> Self {
        // Hidden from the compiler, which would otherwise put the long chain back.
        let [factor, shifted_factor, input_factor] = black_box(
            [PRIMES[0], PRIMES[0] << LANE_ROTATION, PRIMES[1]]
                .map(|factor| _mm256_set1_epi32(factor.cast_signed())),
        );
        let [a, b, c, d] = lanes.map(|lane| {
            lane.wrapping_mul(INVERSE_OF_FIRST_PRIME).rotate_right(LANE_ROTATION).into()
        });
        Self { sums: _mm256_setr_epi64x(a, b, c, d), factor, shifted_factor, input_factor }
    }

    #[target_feature(enable = "avx2")]
    #[inline]
    fn absorb(&mut self, stripes: &[Stripe]) {
        for stripe in stripes {
            let bits = i128::from_le_bytes(*stripe);
            let words = _mm256_cvtepu32_epi64(_mm_set_epi64x((bits >> 64) as i64, bits as i64));
            let (input, (low, high)) = (_mm256_mul_epu32(words, self.input_factor), self.parts());
            // One addition is wider than the other, so that the compiler cannot swap the two.
            self.sums = _mm256_add_epi32(_mm256_add_epi64(low, input), high);
        }
    }

    #[target_feature(enable = "avx2")]
    #[inline]
    fn lanes(&self) -> Lanes {
        let (low, high) = self.parts();
        let lanes = _mm256_add_epi32(low, high);
        [
            _mm256_extract_epi32::<0>(lanes),
            _mm256_extract_epi32::<2>(lanes),
            _mm256_extract_epi32::<4>(lanes),
            _mm256_extract_epi32::<6>(lanes),
        ]
        .map(i32::cast_unsigned)
    }

    #[target_feature(enable = "avx2")]
    #[inline]
    fn parts(&self) -> (__m256i, __m256i) {
        let high = _mm256_srli_epi32::<{ 32 - LANE_ROTATION as i32 }>(self.sums);
        (_mm256_mul_epu32(self.sums, self.shifted_factor), _mm256_mul_epu32(high, self.factor))
    }
}
