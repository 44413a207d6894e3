//! Compressed batches: every framing is read, and none can spend memory it was not given.

use allocation_counter::measure;

use super::*;

fn limited(max_inflated_bytes: usize) -> Rules {
    Rules { max_inflated_bytes, ..RULES }
}

#[test]
fn every_framing_yields_the_records_that_went_in() {
    for (seed, (count, max_size)) in [(1, 10), (3000, 400), (12, 200_000)].into_iter().enumerate() {
        let plain = varied(&mut Rng::with_seed(seed as u64), count, max_size);
        for packing in PACKINGS {
            let sent = packed(&plain, packing);
            assert!(records(&sent) == records(&plain), "{} with seed {seed}", packing.0);
            assert!(check(sent.clone(), &RULES, NOW).unwrap().to_bytes() == sent);
        }
    }
}

#[test]
fn checking_allocates_nothing_once_a_thread_is_warm() {
    let plain = uniform(1000, 100);
    for sent in PACKINGS.map(|packing| packed(&plain, packing)).into_iter().chain([plain]) {
        let admit = || drop(check(sent.clone(), &RULES, NOW).unwrap());
        admit();
        assert_eq!(measure(admit).count_total, 0);
    }
}

#[test]
fn the_inflation_limit_is_exact() {
    let plain = uniform(1000, 100);
    let size = plain.len() - HEADER_LEN;
    assert!(check(plain.clone(), &limited(0), NOW).is_ok());
    for sent in PACKINGS.map(|packing| packed(&plain, packing)) {
        assert!(check(sent.clone(), &limited(size), NOW).is_ok());
        for limit in [0, 1000, size - 1] {
            let (invalid, code) = refusal(sent.clone(), &limited(limit));
            assert_eq!((invalid.is_inflation(), code), (true, ErrorCode::MessageTooLarge));
        }
    }
}

#[test]
fn a_bomb_costs_no_more_than_the_limit_and_a_large_buffer_is_not_kept() {
    let plain = uniform(1, 3 << 20);
    for sent in PACKINGS.map(|packing| packed(&plain, packing)) {
        let refused =
            measure(|| assert!(refusal(sent.clone(), &limited(100_000)).0.is_inflation()));
        assert!(refused.bytes_max < 1 << 20, "{refused:?}");
        let admitted = measure(|| drop(check(sent.clone(), &RULES, NOW).unwrap()));
        assert!(admitted.bytes_current < 100_000, "{admitted:?}");
    }
}

#[test]
fn many_small_records_stream_through_a_small_buffer() {
    let plain = uniform(3000, 1000);
    for sent in [0, 3, 4, 5, 7].map(|streaming| packed(&plain, PACKINGS[streaming])) {
        let used = measure(|| drop(check(sent, &RULES, NOW).unwrap()));
        assert!(used.bytes_max < 1 << 20, "{used:?}");
    }
}

#[test]
fn a_snappy_block_cannot_claim_more_than_it_could_hold() {
    let sent = with_body(&uniform(1, 1), Compression::Snappy, &[0xff, 0xff, 0xff, 0x01, 0]);
    let used = measure(|| assert_eq!(refusal(sent, &RULES).1, ErrorCode::InvalidRecord));
    assert!(used.bytes_max < 1000, "{used:?}");
}

#[test]
fn the_zstd_window_may_be_that_of_the_highest_level_and_no_more() {
    let plain = uniform(1, 1);
    let body = &plain[HEADER_LEN..];
    let last_stored_block = [(body.len() as u8) << 3 | 1, 0, 0];
    let admits = |window_log: u8| {
        let header = [0x28, 0xb5, 0x2f, 0xfd, 0, (window_log - 10) << 3];
        let frame = [&header[..], &last_stored_block, body].concat();
        check(with_body(&plain, Compression::Zstd, &frame), &RULES, NOW).is_ok()
    };
    assert_eq!([admits(27), admits(28)], [true, false]);
}

#[test]
fn a_stream_that_is_cut_short_or_runs_on_is_invalid() {
    let plain = uniform(5, 20);
    for (codec, pack) in PACKINGS {
        let whole = pack(&plain[HEADER_LEN..]);
        let cuts = (0..whole.len()).map(|cut| whole[..cut].to_vec());
        for body in cuts.chain([[&whole[..], b"garbage"].concat()]) {
            let (_, code) = refusal(with_body(&plain, codec, &body), &RULES);
            assert_eq!(code, ErrorCode::InvalidRecord, "{codec} of {} bytes", body.len());
        }
        assert!(check(with_body(&plain, codec, &whole), &RULES, NOW).is_ok());
    }
}

#[test]
fn a_codecs_own_checksums_are_verified() {
    let plain = uniform(5, 20);
    let sized_frame = PACKINGS[5].1(&plain[HEADER_LEN..]).len();
    // Gzip's size and checksum; LZ4's content, block and header checksums.
    for (packing, from_end) in [(0, 1), (0, 5), (6, 1), (6, 9), (5, sized_frame - 14)] {
        let sent = edited(&packed(&plain, PACKINGS[packing]), |bytes| {
            *bytes.iter_mut().nth_back(from_end - 1).unwrap() ^= 1;
        });
        assert_eq!(refusal(sent, &RULES).0, Invalid::Compressed(PACKINGS[packing].0));
    }
}

#[test]
fn an_lz4_block_that_the_c_library_cannot_read_is_refused_but_still_read_from_a_log() {
    // A value of eight equal bytes, and the count of headers: the last four of them as a copy.
    let plain = uniform(1, 8);
    let literals = &plain[HEADER_LEN..plain.len() - 5];
    let block = [&[(literals.len() as u8) << 4], literals, &[1, 0, 0x10, 0]].concat();
    let empty = lz4(FrameInfo::new(), &[]);
    let (head, end) = empty.split_at(7);
    let frame = [head, &(block.len() as u32).to_le_bytes(), &block, end].concat();
    let sent = with_body(&plain, Compression::Lz4, &frame);
    assert_eq!(records(&sent), records(&plain));
    assert_eq!(refusal(sent, &RULES).0, Invalid::Compressed(Compression::Lz4));
}

#[test]
fn linked_lz4_blocks_are_refused_because_java_cannot_read_them() {
    let linked = |plain: &[u8]| lz4(FrameInfo::new().block_mode(BlockMode::Linked), plain);
    let sent = packed(&uniform(5, 20), (Compression::Lz4, linked));
    assert_eq!(refusal(sent, &RULES).0, Invalid::Compressed(Compression::Lz4));
}

#[test]
fn a_visitor_may_walk_another_batch_and_stop_early() {
    let plain = varied(&mut Rng::with_seed(1), 10, 100);
    for sent in PACKINGS.map(|packing| packed(&plain, packing)) {
        let mut seen = 0;
        let walked = Batch::parse(&sent).unwrap().for_each_record(usize::MAX, |record| {
            assert_eq!(records(&sent)[seen].3.as_deref(), record.value);
            seen += 1;
            if seen == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        assert_eq!((walked, seen), (Ok(()), 3));
    }
}

#[test]
fn whatever_survives_damage_can_be_read_back() {
    let mut rng = Rng::with_seed(2);
    let plain = varied(&mut rng, 8, 60);
    let mut admitted = 0;
    for whole in PACKINGS.map(|packing| packed(&plain, packing)).into_iter().chain([plain]) {
        for _ in 0..1000 {
            let at = rng.usize(..whole.len());
            let Ok(batch) = check(patched(&whole, at, &[rng.u8(..)]), &RULES, NOW) else {
                continue;
            };
            let stored = batch.to_bytes();
            assert!(Batch::parse(&stored).unwrap().has_valid_crc());
            assert_eq!(records(&stored).len(), 8);
            admitted += 1;
        }
    }
    assert!((100..9000).contains(&admitted), "{admitted} of 10,000 damaged batches passed");
}
