//! Encrypts queued replies into full records, however many pieces they lie in.

use std::io::{self, IoSlice};

use bytes::Buf;
use carril_wire::Outgoing;
use rustls::server::ServerConnectionData;
use rustls::unbuffered::WriteTraffic;

use super::RECORD_BYTES;

/// The most plaintext in one write, and so about the most that a slow reader makes us keep.
const MAX_WRITE_BYTES: usize = 8 * RECORD_BYTES;
const MAX_WRITE_SLICES: usize = 64;

pub(super) type Writer<'a> = WriteTraffic<'a, ServerConnectionData>;

struct Sealer<'a, 'w> {
    writer: Writer<'w>,
    /// Where the pieces of a record are put together.
    draft: &'a mut [u8],
    drafted: usize,
    records: &'a mut [u8],
    written: usize,
}

/// Encrypts the front of `outgoing` into `scratch`. Returns how much that was, and the records.
pub(super) fn seal<'a>(
    writer: Writer<'_>,
    outgoing: &Outgoing,
    scratch: &'a mut [u8],
) -> io::Result<(usize, &'a [u8])> {
    let (draft, records) = scratch.split_at_mut(RECORD_BYTES);
    let mut sealer = Sealer { writer, draft, drafted: 0, records, written: 0 };
    let mut slices = [IoSlice::new(&[]); MAX_WRITE_SLICES];
    let (count, mut covered) = (outgoing.chunks_vectored(&mut slices), 0);
    for slice in &slices[..count] {
        let piece = &slice[..slice.len().min(MAX_WRITE_BYTES - covered)];
        sealer.push(piece)?;
        covered += piece.len();
    }
    sealer.seal_draft()?;
    Ok((covered, &sealer.records[..sealer.written]))
}

impl Sealer<'_, '_> {
    fn push(&mut self, mut piece: &[u8]) -> io::Result<()> {
        while !piece.is_empty() {
            let (part, rest) = piece.split_at(piece.len().min(RECORD_BYTES - self.drafted));
            if part.len() == RECORD_BYTES {
                self.written += encrypt(&mut self.writer, part, &mut self.records[self.written..])?;
            } else {
                self.draft[self.drafted..][..part.len()].copy_from_slice(part);
                self.drafted += part.len();
            }
            if self.drafted == RECORD_BYTES {
                self.seal_draft()?;
            }
            piece = rest;
        }
        Ok(())
    }

    fn seal_draft(&mut self) -> io::Result<()> {
        let draft = &self.draft[..std::mem::take(&mut self.drafted)];
        self.written += encrypt(&mut self.writer, draft, &mut self.records[self.written..])?;
        Ok(())
    }
}

fn encrypt(writer: &mut Writer, plaintext: &[u8], out: &mut [u8]) -> io::Result<usize> {
    writer.encrypt(plaintext, out).map_err(io::Error::other)
}
