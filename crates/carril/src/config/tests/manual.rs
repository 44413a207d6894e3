//! The example file, the help and the manual say what the code does.

use carril_metadata::settings::{TopicSettings, reference};
use carril_metadata::{Image, Overrides};
use clap::CommandFactory;
use expect_test::expect_file;

use super::*;
use crate::config::flags::FLAGS;

const EXAMPLE: &str = include_str!("../../../../../config/carril.toml");
const PAGE: &str = include_str!("../../../../../docs/configuration.md");

fn serve_command() -> clap::Command {
    Cli::command().find_subcommand("serve").unwrap().clone()
}

#[test]
fn the_example_file_loads_and_repeats_the_defaults() {
    let (example, default) = (file(EXAMPLE).unwrap(), Startup::default());
    let topic = |startup| TopicSettings::resolve(startup, &Image::default(), &Overrides::new());
    assert_ne!(example, default);
    assert_eq!(example.settings(), default.settings());
    assert_eq!(topic(&example), topic(&default));
}

#[test]
fn the_example_file_loads_with_every_line_switched_on() {
    let switch_on = |line: &'static str| {
        line.strip_prefix('#').filter(|rest| rest.starts_with(char::is_alphabetic)).unwrap_or(line)
    };
    let text = EXAMPLE.lines().map(switch_on).collect::<Vec<_>>().join("\n");
    assert_eq!(file(text).unwrap().settings().controller_quorum_voters.len(), 3);
}

#[test]
fn generated_tables_are_current() {
    let page = expect_file![concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/configuration.md")];
    let (text, tables) = (page.data(), reference());
    let (prose, _) = text.split_once("\n### ").unwrap();
    page.assert_eq(&format!("{prose}\n{tables}"));
}

#[test]
fn the_page_lists_every_flag_with_its_variable_and_setting() {
    for flag in FLAGS {
        let row = PAGE.lines().find(|row| row.starts_with(&format!("| `--{} ", flag.name)));
        let (variable, _) = variables::known().find(|(_, name)| *name == flag.setting).unwrap();
        assert!(row.unwrap().ends_with(&format!("| `{variable}` | `{}` |", flag.setting)));
    }
    let others = ["config", "set"];
    assert_eq!(serve_command().get_arguments().count(), FLAGS.len() + others.len());
}

#[test]
fn the_page_s_file_loads() {
    let (_, rest) = PAGE.split_once("```toml\n").unwrap();
    assert_eq!(file(rest.split_once("```").unwrap().0).unwrap().settings().num_partitions, 4);
}

#[test]
fn the_examples_in_the_help_load() {
    let help = serve_command().get_after_help().unwrap().to_string().replace("\\\n", "");
    let examples: Vec<_> =
        help.lines().filter_map(|line| line.trim().strip_prefix("carril serve")).collect();
    assert!(examples.len() > 1);
    for flags in examples {
        assert_eq!(serve(flags, &[]).err(), None);
    }
}

#[test]
fn the_defaults_in_the_help_are_the_real_ones() {
    let command = serve_command();
    let stated = command.get_arguments().filter_map(|flag| {
        let help = flag.get_help()?.to_string();
        let default = help.split_once("[default: ")?.1.strip_suffix(']')?;
        (!default.starts_with("derived"))
            .then(|| format!(" --{} {default}", flag.get_long().unwrap()))
    });
    let stated = serve(&stated.collect::<String>(), &[]).unwrap();
    assert_ne!(stated, Startup::default());
    assert_eq!(stated.settings(), Startup::default().settings());
}
