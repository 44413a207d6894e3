//! What text a setting accepts.

use std::borrow::Cow;
use std::fmt;

/// A setting's type, numbered as DescribeConfigs numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum ValueType {
    Boolean = 1,
    String = 2,
    Int = 3,
    Short = 4,
    Long = 5,
    Double = 6,
    List = 7,
    Password = 9,
}

/// What a number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Count,
    Bytes,
    Millis,
    Seconds,
    Minutes,
    Hours,
}

impl Unit {
    pub const fn millis(self) -> i64 {
        match self {
            Self::Count | Self::Bytes | Self::Millis => 1,
            Self::Seconds => 1_000,
            Self::Minutes => 60_000,
            Self::Hours => 3_600_000,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Count => "a whole number",
            Self::Bytes => "a number of bytes",
            Self::Millis => "a number of milliseconds",
            Self::Seconds => "a number of seconds",
            Self::Minutes => "a number of minutes",
            Self::Hours => "a number of hours",
        }
    }
}

/// A range of whole numbers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Number {
    width: ValueType,
    pub unit: Unit,
    min: i64,
    max: i64,
    /// Accepted although it lies outside the range.
    special: Option<i64>,
}

impl Number {
    fn accepts(self, value: i64) -> bool {
        (self.min..=self.max).contains(&value) || self.special == Some(value)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", self.unit.noun(), self.min)?;
        if self.max < i64::MAX {
            write!(f, " to {}", self.max)?;
        }
        self.special.map_or(Ok(()), |special| write!(f, ", or {special}"))
    }
}

/// The shape of a value. `Display` completes the sentence "expected ...".
#[derive(Clone, Copy, Debug)]
pub(super) enum Form {
    Boolean,
    Number(Number),
    Ratio,
    OneOf(ValueType, &'static [&'static str]),
    AnyOf(&'static [&'static str]),
    /// Checked by the type of the setting's field, and described by this phrase.
    Text(ValueType, &'static str),
    /// The same for text that is never shown, and whose spaces count.
    Secret(&'static str),
}

impl Form {
    pub const fn short(min: i64) -> Self {
        Self::number(ValueType::Short, Unit::Count, min, i16::MAX as i64)
    }

    pub const fn int(unit: Unit, min: i64) -> Self {
        Self::number(ValueType::Int, unit, min, i32::MAX as i64)
    }

    pub const fn long(unit: Unit, min: i64) -> Self {
        Self::number(ValueType::Long, unit, min, i64::MAX)
    }

    pub const fn between(min: i64, max: i64) -> Self {
        Self::number(ValueType::Int, Unit::Count, min, max)
    }

    pub const fn one_of(words: &'static [&'static str]) -> Self {
        Self::OneOf(ValueType::String, words)
    }

    pub const fn or_minus_one(self) -> Self {
        match self {
            Self::Number(number) => Self::Number(Number { special: Some(-1), ..number }),
            _ => panic!("only a number can be -1"),
        }
    }

    const fn number(width: ValueType, unit: Unit, min: i64, max: i64) -> Self {
        Self::Number(Number { width, unit, min, max, special: None })
    }

    /// The same span of time, counted in a coarser unit.
    pub fn counted_in(self, unit: Unit) -> Self {
        let Self::Number(number) = self else { return self };
        Self::Number(Number { width: ValueType::Int, unit, max: i32::MAX.into(), ..number })
    }

    pub fn unit(self) -> Unit {
        if let Self::Number(number) = self { number.unit } else { Unit::Count }
    }

    pub fn is_secret(self) -> bool {
        matches!(self, Self::Secret(_))
    }

    pub fn value_type(self) -> ValueType {
        match self {
            Self::Boolean => ValueType::Boolean,
            Self::Number(number) => number.width,
            Self::Ratio => ValueType::Double,
            Self::AnyOf(_) => ValueType::List,
            Self::Secret(_) => ValueType::Password,
            Self::OneOf(value_type, _) | Self::Text(value_type, _) => value_type,
        }
    }

    /// The one spelling of `text` that is read and shown, or `None` if it does not fit.
    pub fn canonical(self, text: &str) -> Option<Cow<'_, str>> {
        let text = if self.is_secret() { text } else { text.trim() };
        match self {
            Self::Boolean => word(&["true", "false"], text).map(Cow::from),
            Self::Number(number) => {
                let value = text.parse().ok().filter(|value| number.accepts(*value))?;
                Some(if text.starts_with(['+', '-', '0']) {
                    value.to_string().into()
                } else {
                    text.into()
                })
            }
            Self::Ratio => (0.0..=1.0).contains(&text.parse::<f64>().ok()?).then_some(text.into()),
            Self::OneOf(_, words) => word(words, text).map(Cow::from),
            Self::AnyOf(words) => {
                let found: Option<Vec<_>> = items(text).map(|item| word(words, item)).collect();
                Some(found?.join(",").into())
            }
            Self::Text(..) | Self::Secret(_) => {
                (!text.contains(char::is_control)).then_some(text.into())
            }
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("true or false"),
            Self::Number(number) => number.fmt(f),
            Self::Ratio => f.write_str("a number from 0 to 1"),
            Self::OneOf(_, words) => f.write_str(&series(words, "or")),
            Self::AnyOf(words) => write!(f, "a list out of {}", series(words, "and")),
            Self::Text(_, phrase) | Self::Secret(phrase) => f.write_str(phrase),
        }
    }
}

/// The items of a comma-separated list.
pub(super) fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// "a, b or c"
fn series(words: &[&str], conjunction: &str) -> String {
    match words {
        [first @ .., ""] => series(first, conjunction),
        [first @ .., last] if !first.is_empty() => {
            format!("{} {conjunction} {last}", first.join(", "))
        }
        _ => words.concat(),
    }
}

fn word(words: &[&'static str], text: &str) -> Option<&'static str> {
    words.iter().copied().find(|word| word.eq_ignore_ascii_case(text))
}
