//! Tells on standard error how long work is getting on.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use crate::printing::Escaped;

/// Work that is over sooner shows nothing.
const FIRST_AFTER: Duration = Duration::from_secs(1);
const REDRAW_EVERY: Duration = Duration::from_millis(200);
const LINE_EVERY: Duration = Duration::from_secs(10);

/// A terminal gets one line, which is redrawn and in the end wiped. A file gets one now and then.
pub struct Progress {
    is_terminal: bool,
    due: Instant,
    drawn: usize,
}

impl Progress {
    pub fn begin() -> Self {
        let is_terminal = io::stderr().is_terminal();
        let wait = if is_terminal { FIRST_AFTER } else { LINE_EVERY };
        Self { is_terminal, due: Instant::now() + wait, drawn: 0 }
    }

    /// For a mere wait, which is no news in a file.
    pub fn on_terminal() -> Option<Self> {
        Some(Self::begin()).filter(|progress| progress.is_terminal)
    }

    /// `text` is asked for only when it is due. It must fit on a line.
    pub fn show(&mut self, text: impl FnOnce() -> String) {
        let now = Instant::now();
        if now < self.due {
            return;
        }
        let text = Escaped(text()).to_string();
        if self.is_terminal {
            (self.due, self.drawn) = (now + REDRAW_EVERY, self.drawn.max(text.len()));
            _ = write!(io::stderr(), "\r{text:0$}", self.drawn);
        } else {
            self.due = now + LINE_EVERY;
            _ = writeln!(io::stderr(), "{text}");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn > 0 {
            _ = write!(io::stderr(), "\r{}\r", " ".repeat(self.drawn));
        }
    }
}
