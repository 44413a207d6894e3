//! Regular expressions in RE2's syntax that match whole names.
//!
//! Each becomes a finite automaton of bounded size, so a match costs one step per character
//! whatever a client has written.

use std::fmt::Display;

use carril_wire::{ErrorCode, Refusal};
use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::nfa::thompson::{self, NFA, State, WhichCaptures};
use regex_automata::{Anchored, Input, MatchKind};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, Look};

const MAX_PATTERN_BYTES: usize = 16 << 10;
/// For the automaton, and for each of the two stages on the way to it.
const MAX_AUTOMATON_BYTES: usize = 512 << 10;
/// Compiling holds the coordinator's thread, and a small automaton can take long to find.
const MAX_COMPILE_STEPS: usize = 1 << 24;
const MAX_NESTING: u32 = 64;
/// The Unicode classes that are known, as they follow `\p`, each with its name in ASCII.
const UNICODE_CLASSES: [(&str, &str); 7] = [
    ("L", "alpha"),
    ("{L}", "alpha"),
    ("{Ll}", "lower"),
    ("{Lu}", "upper"),
    ("N", "digit"),
    ("{N}", "digit"),
    ("{Nd}", "digit"),
];

/// A client's expression for the names of topics or transactional ids.
pub struct Pattern(dense::DFA<Vec<u32>>);

impl Pattern {
    pub fn compile(text: &str) -> Result<Self, Refusal> {
        automaton(text).map(Self).map_err(|fault| {
            let shown = &text[..text.floor_char_boundary(256)];
            let cause = format!(
                "SubscribedTopicRegex `{shown}` is not a valid regular expression: {fault}."
            );
            Refusal::new(ErrorCode::InvalidRegularExpression, cause)
        })
    }

    pub fn matches(&self, name: &str) -> bool {
        let input = Input::new(name).anchored(Anchored::Yes);
        self.0.try_search_fwd(&input).is_ok_and(|found| found.is_some())
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.0.memory_usage()
    }
}

fn automaton(text: &str) -> Result<dense::DFA<Vec<u32>>, String> {
    if text.len() > MAX_PATTERN_BYTES {
        return Err(format!("it is longer than {MAX_PATTERN_BYTES} bytes"));
    }
    let whole = Hir::concat(vec![parse(text)?, Hir::look(Look::End)]);
    let limit = Some(MAX_AUTOMATON_BYTES);
    let stage = thompson::Config::new().which_captures(WhichCaptures::None).utf8(false);
    let mut compiler = thompson::Compiler::new();
    let nfa = compiler.configure(stage.nfa_size_limit(limit)).build_from_hir(&whole);
    determinize(&nfa.map_err(too_costly)?)
}

/// Finding one transition can follow every branch of `nfa`, and each set of its states is gone
/// through once per class of bytes. So the bounds on memory are lowered until they bound the steps.
fn determinize(nfa: &NFA) -> Result<dense::DFA<Vec<u32>>, String> {
    let branches: usize = nfa.states().iter().map(branches).sum();
    let table_bytes = MAX_COMPILE_STEPS / branches.max(1) * size_of::<u32>();
    let set_bytes = MAX_COMPILE_STEPS / nfa.byte_classes().alphabet_len();
    let [table, sets] = [table_bytes, set_bytes].map(|bytes| Some(bytes.min(MAX_AUTOMATON_BYTES)));
    let stage = dense::Config::new().start_kind(StartKind::Anchored).match_kind(MatchKind::All);
    let stage = stage.accelerate(false).dfa_size_limit(table).determinize_size_limit(sets);
    dense::Builder::new().configure(stage).build_from_nfa(nfa).map_err(too_costly)
}

/// The ways out of a state that consume nothing.
fn branches(state: &State) -> usize {
    match state {
        State::Union { alternates } => alternates.len(),
        State::BinaryUnion { .. } => 2,
        other => usize::from(other.is_epsilon()),
    }
}

fn too_costly(_: impl Display) -> String {
    format!("compiling it would take too long, or more than {MAX_AUTOMATON_BYTES} bytes")
}

/// Topic names are ASCII, and so are RE2's `\w`, `\d` and `\b`.
fn parse(text: &str) -> Result<Hir, String> {
    let mut parser = ParserBuilder::new();
    parser.unicode(false).utf8(false).octal(true).nest_limit(MAX_NESTING);
    parser.build().parse(&from_re2(text)).map_err(|error| match error {
        regex_syntax::Error::Parse(error) => error.kind().to_string(),
        regex_syntax::Error::Translate(error) => error.kind().to_string(),
        other => other.to_string(),
    })
}

/// Rewrites what the parser lacks, and escapes what RE2 takes literally and the parser would not.
fn from_re2(mut rest: &str) -> String {
    let (mut out, mut in_class) = (String::new(), false);
    while let Some(next) = rest.chars().next() {
        if let Some((translated, after)) = quotation(rest).or_else(|| unicode_class(rest)) {
            out.push_str(&translated);
            rest = after;
            continue;
        }
        let length = if in_class { class_token(rest) } else { plain_token(rest) };
        if length.is_none() {
            out.push('\\');
        }
        let (token, after) = rest.split_at(length.unwrap_or(next.len_utf8()));
        out.push_str(token);
        in_class = if in_class { token != "]" } else { next == '[' };
        rest = after;
    }
    out
}

/// If `text` starts with `\Q...\E`, its translation and the rest.
fn quotation(text: &str) -> Option<(String, &str)> {
    let quoted = text.strip_prefix(r"\Q")?;
    let (literal, rest) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
    Some((regex_syntax::escape(literal), rest))
}

/// The same for one of [`UNICODE_CLASSES`]. The parser takes the result between brackets too.
fn unicode_class(text: &str) -> Option<(String, &str)> {
    let negated = text.strip_prefix(r"\P").map(|named| (named, "^"));
    let (named, sign) = negated.or(text.strip_prefix(r"\p").map(|named| (named, "")))?;
    UNICODE_CLASSES
        .into_iter()
        .find_map(|(name, ascii)| Some((format!("[[:{sign}{ascii}:]]"), named.strip_prefix(name)?)))
}

/// The length of the token that starts `text`, or `None` for a character that needs escaping.
fn plain_token(text: &str) -> Option<usize> {
    if let Some(opening) = ["[^]", "[]"].into_iter().find(|opening| text.starts_with(opening)) {
        return Some(opening.len());
    }
    let Some(inner) = text.strip_prefix('{') else { return Some(character(text)) };
    let (counts, _) = inner.split_once('}')?;
    let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
    let is_number = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit());
    (!least.is_empty() && is_number(least) && is_number(most)).then_some(counts.len() + 2)
}

/// The same between brackets, where RE2 has neither nested classes nor operations on them.
fn class_token(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'[', b':', ..] => text.find(":]").map(|end| end + 2),
        [b'[' | b'&' | b'~', ..] => None,
        _ => Some(character(text)),
    }
}

/// The length of the first character, with its backslash or as `\x{41}`.
fn character(text: &str) -> usize {
    let braced = text.starts_with(r"\x{").then(|| text.find('}')).flatten();
    let count = if text.starts_with('\\') { 2 } else { 1 };
    braced.map_or_else(|| text.chars().take(count).map(char::len_utf8).sum(), |end| end + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_names_are_matched_as_re2_matches_them() {
        for (pattern, matched, unmatched) in [
            ("orders", "orders", "orders2"),
            ("a|ab", "ab", "abc"),
            ("(^foo.*)|(^bar$)", "foo.1", "xbar"),
            (r"\Qa.b\E-\d{2,3}", "a.b-12", "axb-12"),
            (r"(?i)EU\b.*?", "eu-west", "europe"),
            (r"(?P<kind>[[:alpha:]]+)_[^]\d]", "ab_c", "ab_1"),
            ("[a&&b[]x|y{,2}", "ax", "yy"),
            (r"\pL+[\p{Nd}_]\PN", "ab1c", "ab12"),
            (r"\x{41}\101", "AA", "A"),
        ] {
            let compiled = Pattern::compile(pattern).unwrap();
            assert!(compiled.matches(matched) && !compiled.matches(unmatched), "{pattern}");
        }
    }

    #[test]
    fn a_list_of_a_hundred_names_fits() {
        let mut rng = fastrand::Rng::with_seed(1);
        let name = |_| (0..20).map(|_| rng.lowercase()).collect::<String>();
        let names: Vec<_> = (0..100).map(name).collect();
        assert!(Pattern::compile(&names.join("|")).unwrap().matches(&names[99]));
    }

    #[test]
    fn broken_and_costly_patterns_are_refused() {
        let (long, deep) = ("a".repeat(MAX_PATTERN_BYTES + 1), "(".repeat(99) + &")".repeat(99));
        let broken = ["[", "*", "a)(b", "a{2,1}", "(?=a)", r"\p{Greek}", "\\", &long, &deep];
        for pattern in broken.into_iter().chain(["(a{1000}){1000}", ".*a.{30}"]) {
            let code = Pattern::compile(pattern).err().map(|refusal| refusal.code);
            assert_eq!(code, Some(ErrorCode::InvalidRegularExpression), "{pattern}");
        }
    }

    #[test]
    fn no_text_makes_the_translation_panic() {
        let pieces = ["[", "]", "{", "}", "\\", "Q", "E", "x", ":", "^", "é", "1", ",", "&"];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5_000 {
            let text: String = (0..rng.usize(..9)).filter_map(|_| rng.choice(pieces)).collect();
            assert!(from_re2(&text).len() <= 2 * text.len(), "{text}");
        }
    }
}
