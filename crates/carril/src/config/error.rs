//! A mistake in the configuration, as one line that starts with the place to fix it.

use std::fmt;
use std::path::PathBuf;

use crate::printing::Escaped;

/// Names the place, the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[error("{}", Escaped(format_args!("{origin}: {problem}")))]
pub struct ConfigError {
    origin: Origin,
    problem: String,
}

/// Where the user gave something.
#[derive(Clone, Debug)]
pub(super) enum Origin {
    Flag(&'static str),
    Variable(String),
    File(PathBuf),
    Line(PathBuf, usize),
}

impl Origin {
    pub fn error(&self, problem: impl fmt::Display) -> ConfigError {
        ConfigError { origin: self.clone(), problem: problem.to_string() }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(name) => write!(f, "--{name}"),
            Self::Variable(name) => f.write_str(name),
            Self::File(path) => path.display().fmt(f),
            Self::Line(path, line) => write!(f, "{} line {line}", path.display()),
        }
    }
}
