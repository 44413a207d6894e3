//! Compresses records in the framings that every client reads.

use std::io::{self, Write};

use flate2::write::GzEncoder;
use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};
use zstd::zstd_safe::{self, CCtx};

use super::Compression;

/// Higher levels take several times as long, for a few percent.
const GZIP_LEVEL: u32 = 3;
const XERIAL_HEADER: &[u8] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
const XERIAL_BLOCK_BYTES: usize = 32 * 1024;

#[derive(Default)]
pub(super) struct Deflater {
    packed: Vec<u8>,
    zstd: Option<CCtx<'static>>,
}

impl Deflater {
    pub(super) fn deflate(&mut self, codec: Compression, plain: &[u8]) -> &[u8] {
        self.packed.clear();
        let done = match codec {
            Compression::None => self.packed.write_all(plain),
            Compression::Gzip => self.gzip(plain),
            Compression::Snappy => self.snappy(plain),
            Compression::Lz4 => self.lz4(plain),
            Compression::Zstd => self.zstd(plain),
        };
        done.expect("compressing into memory cannot fail");
        &self.packed
    }

    fn gzip(&mut self, plain: &[u8]) -> io::Result<()> {
        let mut encoder = GzEncoder::new(&mut self.packed, flate2::Compression::new(GZIP_LEVEL));
        encoder.write_all(plain)?;
        encoder.finish().map(drop)
    }

    fn snappy(&mut self, plain: &[u8]) -> io::Result<()> {
        let mut encoder = snap::raw::Encoder::new();
        self.packed.extend_from_slice(XERIAL_HEADER);
        for block in plain.chunks(XERIAL_BLOCK_BYTES) {
            let block = encoder.compress_vec(block)?;
            self.packed.extend_from_slice(&(block.len() as u32).to_be_bytes());
            self.packed.extend_from_slice(&block);
        }
        Ok(())
    }

    fn lz4(&mut self, plain: &[u8]) -> io::Result<()> {
        let info =
            FrameInfo::new().block_size(BlockSize::Max64KB).block_mode(BlockMode::Independent);
        let mut encoder = FrameEncoder::with_frame_info(info, &mut self.packed);
        encoder.write_all(plain)?;
        Ok(encoder.finish().map(drop)?)
    }

    /// One frame that states its size, as some clients read no other beyond a megabyte.
    fn zstd(&mut self, plain: &[u8]) -> io::Result<()> {
        self.packed.reserve(zstd_safe::compress_bound(plain.len()));
        let context = self.zstd.get_or_insert_with(CCtx::create);
        let packed = context.compress(&mut self.packed, plain, zstd::DEFAULT_COMPRESSION_LEVEL);
        packed.map(drop).map_err(|code| io::Error::other(zstd_safe::get_error_name(code)))
    }
}
