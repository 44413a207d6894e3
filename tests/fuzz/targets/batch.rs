//! Any batch is refused or can be read back, and compressing it does not change which.

#![no_main]

use std::io::Write;
use std::ops::ControlFlow;

use allocation_counter::measure;
use arbitrary::Arbitrary;
use carril_wire::batch::{
    Batch, BatchBuilder, Compression, HEADER_LEN, Keys, Rules, Timestamps, batches, check,
};
use carril_wire::{Timestamp, checksum};
use lz4_flex::frame::FrameEncoder;

const NOW: Timestamp = Timestamp(1_700_000_000_000);
const MAX_INFLATED_BYTES: usize = 256 * 1024;
const MAX_ALLOCATED_BYTES: u64 = 8 * MAX_INFLATED_BYTES as u64;
const RULES: Rules = Rules {
    max_batch_bytes: 1024 * 1024,
    max_inflated_bytes: MAX_INFLATED_BYTES,
    keys: Keys::Optional,
    timestamps: Timestamps::Create { before_max_ms: i64::MAX, after_max_ms: 3_600_000 },
};

/// Most inputs start from a good batch, or few would get past its checksums.
#[derive(Arbitrary, Debug)]
enum Input<'a> {
    Raw(&'a [u8]),
    Built { records: Vec<Record<'a>>, before: Vec<Damage>, codec: Codec, after: Vec<Damage> },
}

#[derive(Arbitrary, Debug)]
struct Record<'a> {
    delay: i32,
    key: Option<&'a [u8]>,
    motif: &'a [u8],
    repeats: u8,
}

#[derive(Arbitrary, Debug)]
enum Damage {
    Set(u16, u8),
    Insert(u16, u8),
    Cut(u16),
}

#[derive(Arbitrary, Debug)]
enum Codec {
    Gzip,
    Snappy,
    Xerial,
    Lz4,
    Zstd,
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    match input {
        Input::Raw(bytes) => {
            batches(bytes).flatten().for_each(|batch| _ = count_records(batch));
            admits(bytes);
        }
        Input::Built { records, before, codec, after } if !records.is_empty() => {
            let plain = damaged(built(&records), &before);
            let packed = codec.pack(&plain);
            if plain.len() <= MAX_INFLATED_BYTES && is_uncompressed(&plain) {
                assert_eq!(admits(&plain), admits(&packed));
            }
            admits(&damaged(packed, &after));
        }
        Input::Built { .. } => {}
    }
});

/// Whether a producer may write `bytes`. If so, a consumer must be able to read them.
fn admits(bytes: &[u8]) -> bool {
    let (sent, mut checked) = (bytes.to_vec().into(), None);
    let used = measure(|| checked = check(sent, &RULES, NOW).ok());
    assert!(used.bytes_max <= MAX_ALLOCATED_BYTES, "{used:?}");
    let Some(stored) = checked.map(|batch| batch.to_bytes()) else { return false };
    let batch = Batch::parse(&stored).unwrap();
    assert!(batch.has_valid_crc());
    assert_eq!(count_records(batch), Some(batch.header().record_count()));
    true
}

fn count_records(batch: Batch<'_>) -> Option<i32> {
    let mut count = 0;
    let walked = batch.for_each_record(MAX_INFLATED_BYTES, |_| {
        count += 1;
        ControlFlow::Continue(())
    });
    walked.ok().map(|()| count)
}

fn is_uncompressed(bytes: &[u8]) -> bool {
    Batch::parse(bytes).is_ok_and(|batch| batch.header().compression() == Compression::None)
}

fn built(records: &[Record<'_>]) -> Vec<u8> {
    let mut builder = BatchBuilder::new();
    for Record { delay, key, motif, repeats } in records {
        let value = motif.repeat(usize::from(*repeats));
        builder.push(Timestamp(NOW.0 + i64::from(*delay)), *key, Some(&value));
    }
    builder.finish().to_bytes().into()
}

fn damaged(mut batch: Vec<u8>, damages: &[Damage]) -> Vec<u8> {
    for damage in damages {
        let size = batch.len();
        match *damage {
            Damage::Set(at, byte) => batch[usize::from(at) % size] = byte,
            Damage::Insert(at, byte) => batch.insert(usize::from(at) % (size + 1), byte),
            Damage::Cut(by) => batch.truncate(size.saturating_sub(by.into()).max(HEADER_LEN)),
        }
    }
    sealed(batch)
}

/// Puts the length and the checksum right.
fn sealed(mut batch: Vec<u8>) -> Vec<u8> {
    let (length, crc) = (batch.len() as u32 - 12, checksum(&batch[21..]));
    batch[8..12].copy_from_slice(&length.to_be_bytes());
    batch[17..21].copy_from_slice(&crc.to_be_bytes());
    batch
}

impl Codec {
    fn pack(&self, plain: &[u8]) -> Vec<u8> {
        let (header, records) = plain.split_at(HEADER_LEN);
        let (compression, body) = match self {
            Self::Gzip => (Compression::Gzip, gzip(records)),
            Self::Snappy => (Compression::Snappy, snappy(records)),
            Self::Xerial => (Compression::Snappy, xerial(records)),
            Self::Lz4 => (Compression::Lz4, lz4(records)),
            Self::Zstd => (Compression::Zstd, zstd::bulk::compress(records, 1).unwrap()),
        };
        let mut batch = [header, &body].concat();
        batch[22] |= compression as u8;
        sealed(batch)
    }
}

fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

fn snappy(plain: &[u8]) -> Vec<u8> {
    snap::raw::Encoder::new().compress_vec(plain).unwrap()
}

/// Small blocks, so that records straddle them.
fn xerial(plain: &[u8]) -> Vec<u8> {
    let blocks = plain.chunks(100).map(snappy);
    let framed = blocks.flat_map(|block| [(block.len() as u32).to_be_bytes().to_vec(), block]);
    b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".iter().copied().chain(framed.flatten()).collect()
}

fn lz4(plain: &[u8]) -> Vec<u8> {
    let mut encoder = FrameEncoder::new(Vec::new());
    for block in plain.chunks(1000) {
        encoder.write_all(block).and_then(|()| encoder.flush()).unwrap();
    }
    encoder.finish().unwrap()
}
