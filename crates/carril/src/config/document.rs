//! Reads TOML as a flat list of assignments.
//!
//! Kafka's names have dots, and one may be the start of another. TOML's tree of tables cannot hold
//! both `a.b = 1` and `a.b.c = 2`, so this works on the parser's events and builds no tree.

use toml_parser::decoder::ScalarKind;
use toml_parser::parser::{Event, EventKind, RecursionGuard, ValidateWhitespace, parse_document};
use toml_parser::{Expected, ParseError, Raw, Source};

/// The parser recurses once for each level.
const MAX_NESTING: u32 = 16;

/// A table's name is copied into each of its keys.
const MAX_KEY_BYTES: usize = 256;

/// One `key = value`.
pub(super) struct Assignment {
    /// With the tables that it is in, joined by dots.
    pub key: String,
    /// As Kafka would spell it: an array is a comma-separated list.
    pub value: String,
    pub line: usize,
}

/// Text that is not TOML, or is TOML that no setting can take.
#[derive(Debug)]
pub(super) struct Mistake {
    pub line: usize,
    pub problem: String,
}

pub(super) fn parse(text: &str) -> Result<Vec<Assignment>, Mistake> {
    let source = Source::new(text);
    let line_starts = text.match_indices('\n').map(|(at, _)| at + 1).collect();
    let (mut events, mut error) = (Vec::new(), None);
    let mut validated = ValidateWhitespace::new(&mut events, source);
    let mut guarded = RecursionGuard::new(&mut validated, MAX_NESTING);
    parse_document(&source.lex().into_vec(), &mut guarded, &mut error);
    let mut reader = Reader { source, line_starts, events: events.into_iter(), found: Vec::new() };
    reader.check(error)?;
    reader.table(String::new())?;
    Ok(reader.found)
}

/// Walks events that the parser found to be well formed.
struct Reader<'a> {
    source: Source<'a>,
    /// The offsets of the second and later lines.
    line_starts: Vec<usize>,
    events: std::vec::IntoIter<Event>,
    found: Vec<Assignment>,
}

impl<'a> Reader<'a> {
    /// Reads the whole document, or an inline table up to its end.
    fn table(&mut self, mut prefix: String) -> Result<(), Mistake> {
        let mut key = String::new();
        while let Some(event) = self.events.next() {
            match event.kind() {
                _ if key.len() > MAX_KEY_BYTES => {
                    return Err(self.mistake(event, "no key is this long: remove it"));
                }
                EventKind::SimpleKey => key += &self.key(event)?,
                EventKind::KeySep => key.push('.'),
                EventKind::StdTableClose => prefix = std::mem::take(&mut key) + ".",
                EventKind::InlineTableOpen => {
                    self.table(format!("{prefix}{}.", std::mem::take(&mut key)))?
                }
                EventKind::InlineTableClose => break,
                EventKind::Scalar | EventKind::ArrayOpen => {
                    let key = format!("{prefix}{}", std::mem::take(&mut key));
                    let (value, line) = (self.value(event)?, self.line(event.span().start()));
                    self.found.push(Assignment { key, value, line });
                }
                EventKind::ArrayTableOpen => {
                    return Err(
                        self.mistake(event, "no table can be repeated: use single brackets")
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn value(&mut self, first: Event) -> Result<String, Mistake> {
        if first.kind() == EventKind::Scalar {
            return self.scalar(first);
        }
        let mut items = Vec::new();
        while let Some(event) = self.events.next() {
            match event.kind() {
                EventKind::Scalar => items.push(self.scalar(event)?),
                EventKind::ArrayClose => break,
                EventKind::ArrayOpen | EventKind::InlineTableOpen => {
                    return Err(self.mistake(event, "a list takes only strings and numbers"));
                }
                _ => {}
            }
        }
        Ok(items.join(","))
    }

    fn key(&self, event: Event) -> Result<String, Mistake> {
        let (mut key, mut error) = (String::new(), None);
        self.raw(event).decode_key(&mut key, &mut error);
        self.check(error)?;
        Ok(key)
    }

    fn scalar(&self, event: Event) -> Result<String, Mistake> {
        let (mut text, mut error) = (String::new(), None);
        let kind = self.raw(event).decode_scalar(&mut text, &mut error);
        self.check(error)?;
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.mistake(event, "this value is not UTF-8: save the file as UTF-8"));
        }
        let ScalarKind::Integer(radix) = kind else { return Ok(text) };
        let number = i64::from_str_radix(&text, radix.value());
        Ok(number.map_or_else(|_| self.raw(event).as_str().to_owned(), |number| number.to_string()))
    }

    fn raw(&self, event: Event) -> Raw<'a> {
        self.source.get(event).expect("events come from this source")
    }

    fn check(&self, error: Option<ParseError>) -> Result<(), Mistake> {
        let Some(error) = error else { return Ok(()) };
        let span = error.unexpected().or(error.context());
        let line = self.line(span.map_or(0, |span| span.start()));
        let text = self.source.input().lines().nth(line - 1).unwrap_or("");
        Err(Mistake { line, problem: format!("{}: {}", error.description(), advice(&error, text)) })
    }

    fn mistake(&self, event: Event, problem: &str) -> Mistake {
        Mistake { line: self.line(event.span().start()), problem: problem.to_owned() }
    }

    fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset) + 1
    }
}

/// The likely fix for a line that the parser refused.
fn advice(error: &ParseError, line: &str) -> String {
    let value = line.split_once('=').map(|(_, value)| value.trim_start());
    match value {
        _ if line.contains(['“', '”', '‘', '’']) => "use straight quotes".into(),
        _ if line.contains('\u{a0}') => "replace the no-break space with a plain one".into(),
        None if !line.trim_start().starts_with(['"', '\'', '[', ']'])
            && !line.trim().is_empty() =>
        {
            "write NAME = VALUE, or start a comment with #".into()
        }
        Some(value) if value.starts_with('"') && value.contains('\\') => {
            "put text that has backslashes in single quotes".into()
        }
        Some(value) if !value.starts_with(['"', '\'', '[', '{']) => {
            "write a plain number, true, false, or text in quotes".into()
        }
        _ => expectation(error.expected().unwrap_or_default()),
    }
}

fn expectation(expected: &[Expected]) -> String {
    let phrase = |expected: &Expected| match expected {
        Expected::Literal("\n") => Some("a new line".to_owned()),
        Expected::Literal(text) => Some(format!("`{text}`")),
        Expected::Description(text) => Some((*text).to_owned()),
        _ => None,
    };
    let phrases: Vec<_> = expected.iter().filter_map(phrase).collect();
    if phrases.is_empty() {
        "remove it".into()
    } else {
        format!("expected {}", phrases.join(" or "))
    }
}
