//! A sampler sees the records that it asks for, and no others.

use super::*;

/// Asks for every seventh record from the third on.
#[derive(Default)]
struct Sevenths(Vec<(Offset, Option<Vec<u8>>)>);

impl Sampler for Sevenths {
    fn begin(&mut self, _: i32) -> Option<i32> {
        Some(2)
    }

    fn take(&mut self, record: Record<'_>) -> Option<i32> {
        self.0.push((record.offset, record.key.map(<[u8]>::to_vec)));
        Some(record.offset.0 as i32 + 7)
    }
}

#[test]
fn keys_are_drawn_alike_from_every_codec() {
    let plain = varied(&mut Rng::with_seed(1), 300, 2000);
    let wanted = records(&plain).into_iter().skip(2).step_by(7);
    let wanted: Vec<_> = wanted.map(|(offset, _, key, _)| (offset, key)).collect();
    for batch in PACKINGS.map(|packing| packed(&plain, packing)).into_iter().chain([plain]) {
        let mut sampler = Sevenths::default();
        let checked = check_sampling(batch.clone(), &RULES, NOW, Some(&mut sampler));
        assert_eq!((checked, &sampler.0), (check(batch, &RULES, NOW), &wanted));
    }
}
