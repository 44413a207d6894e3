//! Taking records out of batches.

use super::*;

fn part(sifted: Sifted<'_>) -> Vec<u8> {
    let Sifted::Part(header, body) = sifted else { panic!("{sifted:?}") };
    [header.bytes(), body].concat()
}

#[test]
fn a_sifted_batch_keeps_its_codec_its_offsets_and_the_chosen_records() {
    let (mut rng, mut sifter) = (Rng::with_seed(1), Sifter::default());
    let plain = varied(&mut rng, 60, 20_000);
    for bytes in PACKINGS.map(|packing| packed(&plain, packing)).iter().chain([&plain]) {
        let batch = Batch::parse(bytes).unwrap();
        let left = part(sifter.sift(&batch, usize::MAX, |it| it.offset.0 % 3 == 1).unwrap());
        let expected: Vec<_> = records(bytes).into_iter().skip(1).step_by(3).collect();
        assert!(records(&left) == expected);
        let (before, after) = (batch.header(), Header::parse(&left).unwrap());
        assert!(Batch::parse(&left).unwrap().has_valid_crc() && after.size() == left.len());
        assert_eq!(after.compression(), before.compression());
        assert_eq!((after.base_offset(), after.next_offset()), (Offset(0), Offset(60)));
        assert_eq!(Some(after.max_timestamp()), expected.iter().map(|it| it.1).max());
        assert_eq!(sifter.sift(&batch, usize::MAX, |_| true), Ok(Sifted::Whole));
        assert_eq!(sifter.sift(&batch, usize::MAX, |_| false), Ok(Sifted::Nothing));
    }
}

#[test]
fn an_emptied_batch_keeps_its_producer_and_a_filler_has_none() {
    let mut builder = BatchBuilder::new();
    (0..3).for_each(|_| builder.push(NOW, None, None));
    builder.producer(ProducerId(7), 1, 10);
    builder.transactional();
    let full = Header::parse(&packed(&builder.finish().to_bytes(), PACKINGS[0])).unwrap();
    let (emptied, filler) = (full.emptied(), Header::filler(Offset(5)..Offset(9), LeaderEpoch(2)));
    assert_eq!((emptied.producer(), emptied.is_transactional()), (full.producer(), false));
    assert_eq!((filler.next_offset(), filler.producer()), (Offset(9), None));
    assert_eq!([full, emptied, filler].map(|header| header.is_filler()), [false, false, true]);
    for header in [emptied, filler] {
        assert!(Batch::parse(header.bytes()).unwrap().has_valid_crc());
        assert!(records(header.bytes()).is_empty());
    }
}
