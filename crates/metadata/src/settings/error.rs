//! Why a setting is refused, in one line.

use std::fmt;

/// How much of a user's text a message repeats.
const MAX_QUOTED_CHARS: usize = 120;

/// From 0 to 1: how alike two names must be for one to be suggested.
const MIN_LIKENESS: f64 = 0.6;
const SLIP_LIKENESS: f64 = 0.85;

/// A name or value that is not accepted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingError {
    #[error("unknown setting {}: {}", Quoted(.name), advice(*.suggestion))]
    Unknown { name: String, suggestion: Option<&'static str> },
    #[error("{} is a security setting, which Carril does not enforce: {advice}", Quoted(.name))]
    Unenforced { name: String, advice: String },
    #[error("{name} cannot be {}: expected {expected}", Quoted(.value))]
    BadValue { name: &'static str, value: String, expected: String },
    #[error("{name} cannot have that value: expected {expected}")]
    BadSecret { name: &'static str, expected: String },
}

fn advice(suggestion: Option<&str>) -> String {
    match suggestion {
        Some(name) => format!("did you mean {name}?"),
        None => "`carril config reference` lists them all".into(),
    }
}

/// A user's text, fit for a one-line message: quoted, cut short, its control characters escaped.
#[derive(Clone, Copy, Debug)]
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(MAX_QUOTED_CHARS) {
            Some((end, _)) => write!(f, "{:?}...", &self.0[..end]),
            None => write!(f, "{:?}", self.0),
        }
    }
}

/// The candidate that `typed` is most likely a misspelling of. Case, separators and our
/// own prefix do not count.
pub fn closest<T: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    at_least(MIN_LIKENESS, typed, candidates)
}

/// The same for a slip of a letter or two.
pub(super) fn very_close<T: AsRef<str>>(
    typed: &str,
    candidates: impl IntoIterator<Item = T>,
) -> Option<T> {
    at_least(SLIP_LIKENESS, typed, candidates)
}

fn at_least<T: AsRef<str>>(
    least: f64,
    typed: &str,
    candidates: impl IntoIterator<Item = T>,
) -> Option<T> {
    let typed = letters(typed);
    let likeness =
        |name: &T| strsim::normalized_damerau_levenshtein(&typed, &letters(name.as_ref()));
    let scored = candidates.into_iter().map(|name| (likeness(&name), name));
    let (score, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score >= least).then_some(name)
}

/// Comparing takes quadratic time, and no name is this long.
fn letters(name: &str) -> String {
    let name = name.strip_prefix("carril.").unwrap_or(name);
    let letters = name.chars().take(64).filter(|c| c.is_alphanumeric());
    letters.map(|c| c.to_ascii_lowercase()).collect()
}
