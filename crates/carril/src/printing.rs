//! Prints for people and for scripts. A user's text never forges a line or steers the terminal.

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};

use serde::Serialize;

/// Shows text with escapes for the characters that could forge a line or steer a terminal.
pub struct Escaped<T>(pub T);

impl<T: fmt::Display> fmt::Display for Escaped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|c| {
            if steers_terminal(c) { c.escape_default().fmt(f) } else { f.write_char(c) }
        })
    }
}

fn steers_terminal(c: char) -> bool {
    let is_direction_mark = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}');
    c.is_control()
        || is_direction_mark
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A reader that stops early, such as `head`, is no error.
pub fn show(text: impl fmt::Display) {
    _ = writeln!(io::stdout(), "{text}");
}

pub fn warn(text: impl fmt::Display) {
    _ = writeln!(io::stderr(), "carril: warning: {}", Escaped(text));
}

pub fn show_json(answer: &impl Serialize) {
    show(tame_json(answer));
}

/// JSON itself escapes only the controls of ASCII, and not DEL.
pub fn tame_json(answer: &impl Serialize) -> String {
    // Not through a `Value`, which would widen each f32 to a row of noise.
    let json = serde_json::to_string(answer).expect("the API's types always encode");
    let mut tame = String::with_capacity(json.len());
    for letter in json.chars() {
        if steers_terminal(letter) {
            tame.push_str(&format!("\\u{:04x}", u32::from(letter)));
        } else {
            tame.push(letter);
        }
    }
    tame
}
