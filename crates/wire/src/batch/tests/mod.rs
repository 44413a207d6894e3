//! Batches as producers make them, well and badly. Other libraries do the encoding.

mod admission;
mod compression;
mod format;
mod sampling;
mod sifting;

use std::io::Write;
use std::ops::ControlFlow;

use bytes::Bytes;
use fastrand::Rng;
use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};

use super::*;
use crate::{ErrorCode, LeaderEpoch, Offset, ProducerId, Refusal, Timestamp};

const NOW: Timestamp = Timestamp(1_700_000_000_000);
const HOUR_MS: i64 = 3_600_000;
const RULES: Rules = Rules {
    max_batch_bytes: 8 << 20,
    max_inflated_bytes: 8 << 20,
    keys: Keys::Optional,
    timestamps: Timestamps::Create { before_max_ms: i64::MAX, after_max_ms: HOUR_MS },
};

// Where the fields that tests tamper with start.
const MAGIC: usize = 16;
const FLAGS: usize = 22;
const LAST_OFFSET_DELTA: usize = 23;
const MAX_TIMESTAMP: usize = 35;
const RECORD_COUNT: usize = 57;

type Owned = (Offset, Timestamp, Option<Vec<u8>>, Option<Vec<u8>>);

/// A codec, and one way in which clients frame it.
type Packing = (Compression, fn(&[u8]) -> Vec<u8>);

const PACKINGS: [Packing; 9] = [
    (Compression::Gzip, |plain| gzip(flate2::GzBuilder::new(), plain)),
    (Compression::Gzip, |plain| {
        let named = || flate2::GzBuilder::new().extra([1, 2]).filename("name").comment("comment");
        plain.chunks(50_000).flat_map(|member| gzip(named(), member)).collect()
    }),
    (Compression::Snappy, snappy),
    (Compression::Snappy, xerial),
    (Compression::Lz4, |plain| lz4(FrameInfo::new().block_size(BlockSize::Max64KB), plain)),
    (Compression::Lz4, |plain| {
        let info = FrameInfo::new().block_size(BlockSize::Max64KB);
        lz4(info.content_size(Some(plain.len() as u64)), plain)
    }),
    (Compression::Lz4, |plain| {
        let info = FrameInfo::new().block_size(BlockSize::Max1MB);
        lz4(info.block_checksums(true).content_checksum(true), plain)
    }),
    (Compression::Zstd, |plain| zstd::bulk::compress(plain, 1).unwrap()),
    (Compression::Zstd, |plain| {
        plain.chunks(50_000).flat_map(|frame| zstd::encode_all(frame, 1).unwrap()).collect()
    }),
];

fn gzip(builder: flate2::GzBuilder, plain: &[u8]) -> Vec<u8> {
    let mut encoder = builder.write(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

fn snappy(plain: &[u8]) -> Vec<u8> {
    snap::raw::Encoder::new().compress_vec(plain).unwrap()
}

fn xerial(plain: &[u8]) -> Vec<u8> {
    let mut framed = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".to_vec();
    for block in plain.chunks(32 * 1024).map(snappy) {
        framed.extend((block.len() as u32).to_be_bytes());
        framed.extend(block);
    }
    framed
}

fn lz4(info: FrameInfo, plain: &[u8]) -> Vec<u8> {
    let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

/// An uncompressed batch of `count` keyed records with values of `size` bytes.
fn uniform(count: usize, size: usize) -> Bytes {
    let mut builder = BatchBuilder::new();
    (0..count).for_each(|_| builder.push(NOW, Some(b"key"), Some(&vec![b'v'; size])));
    builder.finish().to_bytes()
}

/// An uncompressed batch of null, small and large fields, some of which do not compress.
fn varied(rng: &mut Rng, count: usize, max_size: usize) -> Bytes {
    let mut builder = BatchBuilder::new();
    for _ in 0..count {
        let [key, value] = [20, max_size].map(|max| {
            let (size, period) = (rng.usize(..=max) >> rng.u8(..8), rng.usize(1..=max));
            let motif: Vec<u8> = (0..period.min(size)).map(|_| rng.u8(..)).collect();
            (rng.u8(..8) > 0).then(|| motif.iter().copied().cycle().take(size).collect::<Vec<_>>())
        });
        builder.push(Timestamp(NOW.0 - rng.i64(0..1 << 40)), key.as_deref(), value.as_deref());
    }
    builder.finish().to_bytes()
}

/// `batch` after `edit`, with its length and checksum put right.
fn edited(batch: &[u8], edit: impl FnOnce(&mut Vec<u8>)) -> Bytes {
    let mut bytes = batch.to_vec();
    edit(&mut bytes);
    let (length, crc) = (bytes.len() as u32 - 12, checksum(&bytes[21..]));
    bytes[8..12].copy_from_slice(&length.to_be_bytes());
    bytes[17..21].copy_from_slice(&crc.to_be_bytes());
    bytes.into()
}

fn patched(batch: &[u8], at: usize, field: &[u8]) -> Bytes {
    edited(batch, |bytes| bytes[at..at + field.len()].copy_from_slice(field))
}

fn with_body(batch: &[u8], codec: Compression, body: &[u8]) -> Bytes {
    edited(&[&batch[..HEADER_LEN], body].concat(), |bytes| bytes[FLAGS] |= codec as u8)
}

fn packed(batch: &[u8], (codec, pack): Packing) -> Bytes {
    with_body(batch, codec, &pack(&batch[HEADER_LEN..]))
}

fn records(batch: &[u8]) -> Vec<Owned> {
    let mut all = Vec::new();
    let walked = Batch::parse(batch).unwrap().for_each_record(usize::MAX, |record| {
        let [key, value] = [record.key, record.value].map(|field| field.map(<[u8]>::to_vec));
        all.push((record.offset, record.timestamp, key, value));
        ControlFlow::Continue(())
    });
    walked.map(|()| all).unwrap()
}

fn refusal(batch: Bytes, rules: &Rules) -> (Invalid, ErrorCode) {
    let invalid = check(batch, rules, NOW).unwrap_err();
    (invalid, Refusal::from(invalid).code)
}
