//! How keys are shown.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_load::{Activity, Key, MAX_KEY_BYTES};
use carril_wire::batch::{BatchBuilder, Keys, Rules, Timestamps, check_sampling};
use fastrand::Rng;

use crate::rig::START;

const RULES: Rules = Rules {
    max_batch_bytes: 1 << 20,
    max_inflated_bytes: 1 << 20,
    keys: Keys::Optional,
    timestamps: Timestamps::LogAppend,
};

/// What is reported of a partition that gets only this key.
fn reported(key: &[u8]) -> Key {
    let (mut activity, budget, mut batch) = (Activity::new(1), Arc::default(), BatchBuilder::new());
    (0..20).for_each(|_| batch.push(START, Some(key), None));
    let mut sample = activity.sample(START, &budget);
    check_sampling(batch.finish().to_bytes(), &RULES, START, Some(&mut sample)).unwrap();
    activity.count_written(START, 20, 1);
    activity.count_keys(START, &sample, &budget);
    activity.hot_keys(START).remove(0).key
}

#[test]
fn text_is_shown_as_it_is_and_the_rest_in_hex() {
    let longest = "k".repeat(MAX_KEY_BYTES);
    for text in ["", "acme", " año \\x00 \"7\" ", "0xff", &longest] {
        assert_eq!(reported(text.as_bytes()).to_string(), text);
    }
    let others: [(&[u8], _); 5] = [
        (b"\x00\xff", "hex:00ff"),
        (b"\x1b[2J", "hex:1b5b324a"),
        ("\u{9b}".as_bytes(), "hex:c29b"),
        ("\u{202e}".as_bytes(), "hex:e280ae"),
        (b"hex:", "hex:6865783a"),
    ];
    others.iter().for_each(|(key, shown)| assert_eq!(reported(key).to_string(), *shown));
}

#[test]
fn a_long_key_is_cut_between_letters_and_keeps_its_hash() {
    let long = format!("a{}", "ñ".repeat(100));
    let hashed = Key::Whole(long.clone().into()).hashed();
    assert_eq!(reported(long.as_bytes()).hashed(), hashed);
    let cut = format!("{hashed}:a{}", "ñ".repeat(31)).replace("xxh64", "cut");
    assert_eq!(reported(long.as_bytes()).to_string(), cut);
}

#[test]
fn the_hash_is_xxh64() {
    assert_eq!(reported(b"abc").hashed().to_string(), "xxh64:44bc2cf5ad770999");
}

#[test]
fn no_two_keys_look_alike_even_if_one_imitates_another() {
    let pieces: [&[u8]; 8] = [b"hex:", b"cut:", b"00", b"\0", b"\xc3", b"\xb1", b"\n", &[b'k'; 63]];
    let (mut rng, mut seen) = (Rng::with_seed(1), BTreeMap::new());
    for _ in 0..500 {
        let key = (0..rng.usize(..5)).map(|_| pieces[rng.usize(..8)]).collect::<Vec<_>>().concat();
        let original = reported(&key);
        for key in [key, original.to_string().into(), original.hashed().to_string().into()] {
            let found = reported(&key);
            for shown in [found.to_string(), found.hashed().to_string()] {
                assert!(!shown.contains(char::is_control), "{shown:?}");
                assert_eq!(*seen.entry(shown).or_insert_with(|| key.clone()), key);
            }
        }
    }
}
