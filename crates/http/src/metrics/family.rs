//! What a metric is, and how it is written in Prometheus's text format.

use std::fmt::{self, Display, Write};

use carril_wire::{DirectoryId, NodeId, Offset};

use super::Snapshot;

pub(super) type Samples<'a> = Box<dyn Iterator<Item = Sample<'a>> + Send + 'a>;

/// A metric's name, and the way to its series.
pub(super) struct Family {
    pub name: &'static str,
    pub kind: Kind,
    pub labels: &'static [&'static str],
    pub help: &'static str,
    pub samples: fn(&Snapshot) -> Samples<'_>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Counter,
    Gauge,
    Histogram,
}

/// One line of the page.
pub(super) struct Sample<'a> {
    /// Tells a histogram's parts apart.
    suffix: &'static str,
    /// In the order of the family's labels.
    labels: Vec<Value<'a>>,
    value: Value<'a>,
}

/// The value of a sample or of a label.
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Whole(i128),
    Real(f64),
    Text(&'a str),
    Directory(DirectoryId),
}

impl Family {
    pub fn write_heading(&self, out: &mut String) -> fmt::Result {
        let Self { name, help, kind, .. } = self;
        writeln!(out, "# HELP {name} {help}\n# TYPE {name} {}", kind.name())
    }

    pub fn write_sample(&self, sample: &Sample, out: &mut String) -> fmt::Result {
        out.extend([self.name, sample.suffix]);
        for (position, (name, value)) in self.labels.iter().zip(&sample.labels).enumerate() {
            write!(out, "{}{name}=\"{value}\"", if position == 0 { '{' } else { ',' })?;
        }
        writeln!(out, "{} {}", if sample.labels.is_empty() { "" } else { "}" }, sample.value)
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Counter => "counter",
            Self::Gauge => "gauge",
            Self::Histogram => "histogram",
        }
    }
}

impl<'a> Sample<'a> {
    pub fn new(labels: impl Into<Vec<Value<'a>>>, value: impl Into<Value<'a>>) -> Self {
        Self { suffix: "", labels: labels.into(), value: value.into() }
    }

    pub fn suffixed(self, suffix: &'static str) -> Self {
        Self { suffix, ..self }
    }
}

/// The one series of a family without labels.
pub(super) fn single<'a>(value: impl Into<Value<'a>>) -> Samples<'a> {
    if_known(Some(value))
}

/// A figure that cannot be had is left out, since a zero would pass for the truth.
pub(super) fn if_known<'a>(value: Option<impl Into<Value<'a>>>) -> Samples<'a> {
    Box::new(value.map(|value| Sample::new([], value)).into_iter())
}

impl Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Whole(number) => number.fmt(f),
            Self::Real(number) => number.fmt(f),
            Self::Directory(id) => id.fmt(f),
            Self::Text(text) if !text.contains(['\\', '"', '\n']) => f.write_str(text),
            Self::Text(text) => text.chars().try_for_each(|letter| match letter {
                '\\' | '"' => write!(f, "\\{letter}"),
                '\n' => f.write_str("\\n"),
                _ => f.write_char(letter),
            }),
        }
    }
}

macro_rules! whole_values {
    ($($source:ty: $widen:expr),*) => {$(
        impl From<$source> for Value<'_> {
            fn from(number: $source) -> Self {
                Self::Whole($widen(number))
            }
        }
    )*};
}

whole_values! {
    bool: i128::from,
    i32: i128::from,
    i64: i128::from,
    u64: i128::from,
    usize: |count| count as i128,
    NodeId: |NodeId(id)| i128::from(id),
    Offset: |Offset(offset)| i128::from(offset)
}

impl From<std::time::Duration> for Value<'_> {
    fn from(span: std::time::Duration) -> Self {
        Self::Real(span.as_secs_f64())
    }
}

/// Rates and shares are estimates, so more than three decimals would be noise.
impl From<f32> for Value<'_> {
    fn from(estimate: f32) -> Self {
        Self::Real((f64::from(estimate) * 1000.0).round() / 1000.0)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}
