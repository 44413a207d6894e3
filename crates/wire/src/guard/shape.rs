//! The vocabulary in which the shapes of requests are written down.

use kafka_protocol::protocol::StrBytes;

/// One field of a request, or of a structure in it.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub(super) kind: Kind,
    /// Set for a tagged field, which has no fixed place.
    pub(super) tag: Option<u32>,
    since: i16,
    until: i16,
}

/// Whether a field may be null is left to the decoder: a null allocates nothing.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Fixed(usize),
    Text,
    Data,
    /// An array of numbers of this width.
    Numbers(usize),
    Texts,
    /// An array of structures, each of which decodes to `size` bytes.
    Structs {
        fields: &'static [Field],
        size: usize,
    },
    Struct(&'static [Field]),
    /// A structure behind a byte that says whether it is there.
    Optional(&'static [Field]),
}

pub(super) const DECODED_TEXT_BYTES: usize = size_of::<StrBytes>();

pub(super) const BOOL: Field = Field::new(Kind::Fixed(1));
pub(super) const I8: Field = Field::new(Kind::Fixed(1));
pub(super) const I16: Field = Field::new(Kind::Fixed(2));
pub(super) const I32: Field = Field::new(Kind::Fixed(4));
pub(super) const I64: Field = Field::new(Kind::Fixed(8));
pub(super) const F64: Field = Field::new(Kind::Fixed(8));
pub(super) const UUID: Field = Field::new(Kind::Fixed(16));
pub(super) const TEXT: Field = Field::new(Kind::Text);
pub(super) const DATA: Field = Field::new(Kind::Data);
pub(super) const I8S: Field = Field::new(Kind::Numbers(1));
pub(super) const I32S: Field = Field::new(Kind::Numbers(4));
pub(super) const I64S: Field = Field::new(Kind::Numbers(8));
pub(super) const TEXTS: Field = Field::new(Kind::Texts);

/// An array of structures that decode to `T`.
pub(super) const fn array<T>(fields: &'static [Field]) -> Field {
    Field::new(Kind::Structs { fields, size: size_of::<T>() })
}

pub(super) const fn nested(fields: &'static [Field]) -> Field {
    Field::new(Kind::Struct(fields))
}

pub(super) const fn optional(fields: &'static [Field]) -> Field {
    Field::new(Kind::Optional(fields))
}

impl Field {
    const fn new(kind: Kind) -> Self {
        Self { kind, tag: None, since: 0, until: i16::MAX }
    }

    /// The first version that has the field.
    pub(super) const fn since(self, since: i16) -> Self {
        Self { since, ..self }
    }

    /// The last version that has the field.
    pub(super) const fn until(self, until: i16) -> Self {
        Self { until, ..self }
    }

    pub(super) const fn tagged(self, tag: u32) -> Self {
        Self { tag: Some(tag), ..self }
    }

    #[inline]
    pub(super) fn is_in(&self, version: i16) -> bool {
        (self.since..=self.until).contains(&version)
    }
}
