//! The TOML file, however it is spelled and saved.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const SAMPLE: &str = "# café\nrack = \"é\"\n\n[settings]\nnum.partitions = 4\n";

#[test]
fn an_empty_file_changes_nothing() {
    for text in ["", "\u{feff}", "\n# nothing\n", "[settings]"] {
        assert_eq!(file(text), Ok(Startup::default()));
    }
}

#[test]
fn a_dotted_name_works_however_it_is_spelled() {
    for text in [
        "[settings]\nlog.retention.ms = 1000",
        "[settings]\n\"log.retention.ms\" = \"1000\"",
        "[settings]\n'log.retention' . ms = 1_000 # a second",
        "[settings.log]\nretention.ms = 0x3e8",
        "settings.log.retention.ms = +1000",
        "settings = { log = { retention.ms = 1000 } }",
    ] {
        assert_eq!(file(text), startup(&[("log.retention.ms", "1000")]), "{text}");
    }
}

#[test]
fn a_name_may_be_the_start_of_another() {
    let found = document::parse("[t]\na.b = 1\na.b.c = 2\na = 3").unwrap();
    let found: Vec<_> = found.iter().map(|one| (one.line, &*one.key, &*one.value)).collect();
    assert_eq!(found, [(2, "t.a.b", "1"), (3, "t.a.b.c", "2"), (4, "t.a", "3")]);
}

#[test]
fn booleans_fractions_and_arrays_become_kafka_s_text() {
    let text = "data_dir = 'd'\n[settings]\ndelete.topic.enable = false\n\
        log.cleanup.policy = [\n'compact', # first\n'delete',\n]\nlog.cleaner.min.cleanable.ratio = 0.25";
    let expected = [
        ("log.dirs", "d"),
        ("delete.topic.enable", "false"),
        ("log.cleanup.policy", "compact,delete"),
        ("log.cleaner.min.cleanable.ratio", "0.25"),
    ];
    assert_eq!(file(text), startup(&expected));
}

#[test]
fn the_file_reads_the_same_from_any_editor() {
    let marked = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let old_mac = SAMPLE.replace('\n', "\r").into();
    for bytes in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), old_mac, marked.into()] {
        assert_eq!(file(bytes), startup(&[("broker.rack", "é"), ("num.partitions", "4")]));
    }
}

#[test]
fn another_encoding_is_refused_unless_only_comments_show_it() {
    let unmarked: Vec<_> = SAMPLE.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_refused(file(unmarked), "carril.toml", "save it as UTF-8");
    assert_refused(file(b"\n\nrack = 'caf\xe9'"), "carril.toml line 3", "save the file as UTF-8");
    assert_eq!(file(b"# caf\xe9\nrack = 'a'"), startup(&[("broker.rack", "a")]));
}

#[test]
fn a_mistake_is_one_line_with_its_place_and_fix() {
    for (line, cause) in [
        ("listen = localhost:9092", "text in quotes"),
        ("listen: \"localhost:9092\"", "write NAME = VALUE"),
        ("```toml", "start a comment with #"),
        ("listen =", "text in quotes"),
        ("rack = “east”", "use straight quotes"),
        ("rack = \"east", "expected `\"`"),
        ("rack\u{a0}= 'east'", "no-break space"),
        ("data-dir = \"C:\\data\"", "single quotes"),
        ("rack = \"a\\nb\"", r#"cannot be "a\nb""#),
        ("lisen = 'a:1'", "did you mean listen?"),
        ("xyzzy = 1", "use data-dir, listen"),
        ("num.partitions = 4", "move it below a [settings] line"),
        ("setting.num.partitions = 4", "did you mean [settings]?"),
        ("settings.data-dir = 'd'", "move it above [settings]"),
        ("settings.num.partition = 4", "did you mean num.partitions?"),
        ("settings.num.partitions = 4.5", "expected a whole number from 1"),
        ("settings.num.partitions = 99999999999999999999", "expected a whole number from 1"),
        ("settings.node.id = 2", "already set by carril.toml line 1"),
        ("voters = [['a']]", "only strings and numbers"),
        ("voters = ['1@a:1']", "add --peer-listen"),
        ("[[settings]]", "single brackets"),
    ] {
        let text = format!("node-id = 1\r\n# a comment\r\n{line}\r\nlog-level = 'warn'\r\n");
        assert_refused(file(text), "carril.toml line 3", cause);
    }
}

#[test]
fn what_cannot_be_a_config_file_is_refused_within_bounds() {
    assert_refused(serve("--config /", &[]), "/", "cannot read the config file");
    assert_refused(file("#".repeat(1 << 20)), "carril.toml", "at most");
    assert_refused(file(format!("a = {}", "[".repeat(100_000))), "carril.toml line 1", "recurse");
    assert_refused(
        file(format!("[{}]\na = 1", "t".repeat(999))),
        "carril.toml line 1",
        "this long",
    );
}

proptest! {
    #![proptest_config(Config {
        cases: 2_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_text_is_read_or_blamed_on_one_of_its_lines(
        text in r#"(a|é|1|0x|true|-| = |=|\.|,|\[|\]|\{|\}|"|'|"""|\\|#| |\n){0,14}"#
    ) {
        let lines = 1..=text.split('\n').count();
        match document::parse(&text) {
            Ok(found) => prop_assert!(found.iter().all(|one| lines.contains(&one.line))),
            Err(mistake) => prop_assert!(lines.contains(&mistake.line)),
        }
    }
}
