//! Finishes the help texts, parses the arguments, and writes shell completions.

use std::io::{self, Write};

use clap::{Args, Command, CommandFactory, FromArgMatches};
use clap_complete::Shell;

use super::Cli;
use crate::exit::STATUSES;
use crate::printing::Escaped;

const COMPLETION_EXAMPLES: &str = "\
Examples:
  carril completions bash > ~/.local/share/bash-completion/completions/carril
  carril completions zsh > ~/.zfunc/_carril
  carril completions fish > ~/.config/fish/completions/carril.fish";

#[derive(Debug, Args)]
#[command(after_help = COMPLETION_EXAMPLES)]
pub struct CompletionArgs {
    /// The shell that is to read the script
    shell: Shell,
}

/// Ends the process if the arguments ask for help, or are wrong.
pub fn parse() -> Cli {
    let parsed = command().try_get_matches().and_then(|found| Cli::from_arg_matches(&found));
    parsed.unwrap_or_else(|error| {
        // An error quotes an argument as it is, so the same mistake is made again with tame ones.
        let tame = std::env::args_os().map(|it| Escaped(it.to_string_lossy()).to_string());
        let error = command().try_get_matches_from(tame).err().unwrap_or(error);
        let lines = error.render().to_string();
        let text: String = lines.lines().map(|line| format!("{}\n", Escaped(line))).collect();
        _ = match error.use_stderr() {
            true => io::stderr().write_all(text.as_bytes()),
            false => io::stdout().write_all(text.as_bytes()),
        };
        std::process::exit(error.exit_code())
    })
}

pub fn complete(CompletionArgs { shell }: CompletionArgs) {
    // The generator panics if its reader stops early.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "carril", &mut script);
    _ = io::stdout().write_all(&script);
}

fn command() -> Command {
    let command = Cli::command().mut_subcommands(share_examples);
    let examples = after_help(&command);
    command.after_help(format!("{examples}\n\n{STATUSES}"))
}

/// A subcommand with no examples of its own gets those of its family that use it.
fn share_examples(family: Command) -> Command {
    let (examples, name) = (after_help(&family), family.get_name().to_owned());
    family.mut_subcommands(|member| {
        if member.get_after_help().is_some() {
            return member;
        }
        let words = ["carril", &name, member.get_name()];
        let own = examples.lines().filter(|line| line.split_whitespace().take(3).eq(words));
        let text = ["Examples:"].into_iter().chain(own).collect::<Vec<_>>().join("\n");
        member.after_help(text)
    })
}

fn after_help(command: &Command) -> String {
    command.get_after_help().map(ToString::to_string).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use clap::Command;
    use clap::error::ErrorKind;

    use super::{after_help, command};

    /// The words of each call of `carril`, without a pipe, a redirection or a remark.
    fn examples(command: &Command) -> Vec<Vec<String>> {
        let text = after_help(command).split("\\\n").map(str::trim).collect::<Vec<_>>().join(" ");
        let examples = text.split_once("Examples:").map_or("", |(_, examples)| examples);
        let calls = examples
            .lines()
            .filter(|line| line.starts_with(' '))
            .filter_map(|line| shlex::split(line.trim().split("  ").next()?));
        let call = |words: Vec<String>| {
            let words = words.into_iter().skip_while(|word| word != "carril");
            Vec::from_iter(words.take_while(|word| !["|", ">", "<", "#"].contains(&&**word)))
        };
        calls.map(call).filter(|words| !words.is_empty()).collect()
    }

    fn check(this: &Command, path: &[&str]) {
        let (path, examples) = ([path, &[this.get_name()]].concat(), examples(this));
        let is_own = |words: &Vec<String>| words.iter().take(path.len()).eq(&path);
        assert!(examples.iter().any(is_own), "{path:?} has no example");
        for words in examples {
            if let Err(error) = command().try_get_matches_from(&words) {
                assert_eq!(error.kind(), ErrorKind::DisplayHelp, "{words:?}: {error}");
            }
        }
        this.get_subcommands().for_each(|next| check(next, &path));
    }

    #[test]
    fn every_command_has_an_example_and_every_example_parses() {
        check(&command(), &[]);
    }
}
