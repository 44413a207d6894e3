//! The table of shapes and the decoder read every version of every request alike.

use std::any::type_name;

use fastrand::Rng;

use super::*;
use crate::guard::replies::{ReplyVisitor, for_each_reply};
use crate::guard::shape::Kind;

const SAMPLES: usize = 40;
const MUTANTS_PER_SAMPLE: usize = 8;
/// Above every tag that Kafka has given a meaning.
const FIRST_UNKNOWN_TAG: usize = 100;

/// Writes a random request from its shape alone.
struct Author<'a> {
    rng: &'a mut Rng,
    version: i16,
    encoding: Encoding,
    bytes: Vec<u8>,
}

impl Author<'_> {
    fn write<R: Guarded>(rng: &mut Rng, version: i16) -> Bytes {
        let encoding = Encoding::of(R::header_version(version));
        let mut author = Author { rng, version, encoding, bytes: Vec::new() };
        author.structure(R::FIELDS);
        author.bytes.into()
    }

    fn structure(&mut self, fields: &[Field]) {
        let present = fields.iter().filter(|field| field.is_in(self.version));
        let (mut tagged, placed): (Vec<&Field>, _) = present.partition(|field| field.tag.is_some());
        placed.iter().for_each(|field| self.value(field.kind));
        if self.encoding == Encoding::Flexible {
            tagged.retain(|_| self.rng.bool());
            let known = tagged.iter().map(|field| (field.tag.unwrap() as usize, field.kind));
            let unknown = (0..self.rng.usize(..3)).map(|n| (FIRST_UNKNOWN_TAG + n, Kind::Data));
            let tags: Vec<_> = known.chain(unknown).collect();
            self.varint(tags.len());
            tags.into_iter().for_each(|(tag, kind)| self.tagged(tag, kind));
        }
    }

    fn tagged(&mut self, tag: usize, kind: Kind) {
        self.varint(tag);
        let start = self.bytes.len();
        self.value(kind);
        let value = self.bytes.split_off(start);
        self.varint(value.len());
        self.bytes.extend(value);
    }

    fn value(&mut self, kind: Kind) {
        match kind {
            // Only 0 and 1 come back from a boolean as they went in.
            Kind::Fixed(1) => self.bytes.push(self.rng.u8(..2)),
            Kind::Fixed(width) => self.bytes.extend((0..width).map(|_| self.rng.u8(..))),
            Kind::Text => self.sequence(2, |author| author.bytes.push(author.rng.u8(..0x80))),
            Kind::Data => self.sequence(4, |author| author.bytes.push(author.rng.u8(..))),
            Kind::Numbers(width) => self.sequence(4, |author| author.value(Kind::Fixed(width))),
            Kind::Texts => self.sequence(4, |author| author.value(Kind::Text)),
            Kind::Structs { fields, .. } => self.sequence(4, |author| author.structure(fields)),
            Kind::Struct(fields) => self.structure(fields),
            Kind::Optional(_) if self.rng.bool() => self.bytes.push(0xff),
            Kind::Optional(fields) => {
                self.bytes.push(1);
                self.structure(fields);
            }
        }
    }

    fn sequence(&mut self, classic_width: usize, element: impl Fn(&mut Self)) {
        let length = self.rng.usize(..4);
        match self.encoding {
            Encoding::Classic => {
                self.bytes.extend(&(length as u64).to_be_bytes()[8 - classic_width..])
            }
            Encoding::Flexible => self.varint(length + 1),
        }
        (0..length).for_each(|_| element(self));
    }

    fn varint(&mut self, value: usize) {
        self.bytes.push(u8::try_from(value).ok().filter(|&byte| byte < 0x80).unwrap());
    }
}

/// Damage that makes counts, nulls and tags out of other bytes.
fn mutated(rng: &mut Rng, body: &[u8]) -> Bytes {
    let edges: [&[u8]; 7] = [
        &[0],
        &[0xff, 0xff],
        &[0xff; 4],
        &[0x7f, 0xff, 0xff, 0xff],
        &[0xff, 0xff, 0xff, 0xff, 0x07],
        &[rng.u8(..4)],
        &[rng.u8(..)],
    ];
    let edge = rng.choice(edges).unwrap();
    let start = rng.usize(..=body.len());
    let end = start + rng.choice([0, 1, edge.len(), edge.len()]).unwrap();
    [&body[..start], edge, body.get(end..).unwrap_or_default()].concat().into()
}

/// Decodes `body` if the guard admits it, holding both to what the guard promises.
fn guarded<R: Guarded>(body: Bytes, version: i16) -> Option<R> {
    let (mut inspected, mut decoded) = (None, None);
    assert_eq!(measure(|| inspected = inspect::<R>(body, version).ok()).count_total, 0);
    let inspected = inspected?;
    let promised = inspected.decoded_size() as u64;
    let used = measure(|| decoded = Some(inspected.decode())).bytes_max;
    match decoded? {
        Ok(request) => {
            assert!(used <= promised, "{} v{version}: {used} > {promised}", type_name::<R>());
            Some(request)
        }
        // The guard leaves two things to the decoder, and neither allocates.
        Err(why) => {
            let expected = ["is negative (-1)", "is not valid for version"];
            assert!(expected.iter().any(|cause| why.to_string().contains(cause)), "{why}");
            None
        }
    }
}

/// The guard and the decoder must find the last field ending at the same byte.
fn assert_same_end<R: Guarded>(body: &Bytes, version: i16) {
    let mut rest = body.clone();
    if R::decode(&mut rest, version).is_ok() {
        let end = body.len() - rest.len();
        let admits = |end| inspect::<R>(body.slice(..end), version).is_ok();
        assert!(admits(end) && (end == 0 || !admits(end - 1)), "{} v{version}", type_name::<R>());
    }
}

/// Every version of `R`, many times, each with a valid body.
fn samples<R: Guarded>() -> impl Iterator<Item = (i16, Bytes)> {
    let mut rng = Rng::with_seed(R::KEY as u64);
    let versions = (R::VERSIONS.min..=R::VERSIONS.max).flat_map(|version| [version; SAMPLES]);
    versions.map(move |version| (version, Author::write::<R>(&mut rng, version)))
}

#[test]
fn a_request_written_from_its_shape_survives_decoding_and_encoding() {
    struct RoundTrip;
    impl RequestVisitor for RoundTrip {
        fn visit<R: Guarded>(&mut self) {
            for (version, body) in samples::<R>() {
                let again = guarded::<R>(body.clone(), version).map(|it| encoded(&it, version));
                assert_eq!(again.as_ref(), Some(&body), "{} v{version}", type_name::<R>());
                assert_same_end::<R>(&body, version);
            }
        }
    }
    for_each_request(&mut RoundTrip);
}

#[test]
fn a_damaged_request_is_refused_or_decodes_within_the_estimate() {
    struct Mutants {
        rng: Rng,
        decoded: usize,
        refused: usize,
    }
    impl RequestVisitor for Mutants {
        fn visit<R: Guarded>(&mut self) {
            for (version, body) in samples::<R>() {
                for _ in 0..MUTANTS_PER_SAMPLE {
                    let mutant = mutated(&mut self.rng, &body);
                    if guarded::<R>(mutant.clone(), version).is_some() {
                        assert_same_end::<R>(&mutant, version);
                        self.decoded += 1;
                    } else {
                        self.refused += 1;
                    }
                }
            }
        }
    }
    let mut mutants = Mutants { rng: Rng::with_seed(1), decoded: 0, refused: 0 };
    for_each_request(&mut mutants);
    assert!(mutants.decoded > 10_000 && mutants.refused > 10_000);
}

#[test]
fn a_reply_is_read_as_its_shape_says_and_a_damaged_one_allocates_little() {
    use kafka_protocol::protocol::Encodable;

    struct Replies(Rng);
    impl ReplyVisitor for Replies {
        fn visit<R: Askable>(&mut self) {
            for _ in 0..SAMPLES {
                let (rng, version, encoding) = (&mut self.0, R::VERSION, Encoding::Classic);
                let mut author = Author { rng, version, encoding, bytes: Vec::new() };
                author.structure(R::REPLY);
                let (body, mut again) = (Bytes::from(author.bytes), Vec::new());
                decode_reply::<R>(body.clone()).unwrap().encode(&mut again, version).unwrap();
                assert_eq!(body, again, "{}", type_name::<R>());
                for _ in 0..MUTANTS_PER_SAMPLE {
                    let mutant = mutated(&mut self.0, &body);
                    assert!(measure(|| _ = decode_reply::<R>(mutant)).bytes_max < 1 << 20);
                }
            }
        }
    }
    for_each_reply(&mut Replies(Rng::with_seed(2)));
}
