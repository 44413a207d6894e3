//! Kafka's `ssl.principal.mapping.rules`, which turn a certificate's subject into a user name.

use carril_metadata::settings::Quoted;
use regex_automata::nfa::thompson::{self, pikevm::PikeVM};
use regex_automata::util::syntax;

const MAX_PATTERN_MEMORY: usize = 1 << 20;

/// In the order in which they are tried.
#[derive(Debug)]
pub(crate) struct Rules(Vec<Rule>);

#[derive(Debug)]
enum Rule {
    Default,
    Replace { pattern: Box<PikeVM>, name: String, case: fn(&str) -> String },
}

impl Rules {
    /// The error says what is wrong with `text`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut rules, mut rest) = (Vec::new(), text.trim());
        while !rest.is_empty() {
            let malformed =
                || format!("{} is neither RULE:PATTERN/NAME/ nor DEFAULT", Quoted(rest));
            let (rule, after) = Rule::parse(rest).ok_or_else(malformed)?;
            rules.push(rule?);
            let after = after.trim_start();
            rest =
                after.strip_prefix(',').or(after.is_empty().then_some("")).ok_or_else(malformed)?;
            rest = rest.trim_start();
        }
        Ok(Self(if rules.is_empty() { vec![Rule::Default] } else { rules }))
    }

    pub fn user(&self, subject: &str) -> Option<String> {
        self.0.iter().find_map(|rule| rule.apply(subject)).filter(|name| !name.is_empty())
    }
}

impl Rule {
    /// The rule at the start of `text`, and what follows it.
    fn parse(text: &str) -> Option<(Result<Self, String>, &str)> {
        if let Some(rest) = text.strip_prefix("DEFAULT") {
            return Some((Ok(Self::Default), rest));
        }
        let (pattern, rest) = until_slash(text.strip_prefix("RULE:")?)?;
        let (name, rest) = until_slash(rest)?;
        let (case, rest): (fn(&str) -> String, _) = match rest.split_at_checked(1) {
            Some(("L", rest)) => (str::to_lowercase, rest),
            Some(("U", rest)) => (str::to_uppercase, rest),
            _ => (str::to_owned, rest),
        };
        let rule =
            compile(pattern).map(|pattern| Self::Replace { pattern, name: name.into(), case });
        Some((rule, rest))
    }

    fn apply(&self, subject: &str) -> Option<String> {
        let Self::Replace { pattern, name, case } = self else { return Some(subject.to_owned()) };
        let mut found = pattern.create_captures();
        pattern.captures(&mut pattern.create_cache(), subject, &mut found);
        let groups: Option<Vec<_>> = found
            .iter()
            .map(|span| span.map_or(Some(""), |span| subject.get(span.range())))
            .collect();
        found.is_match().then_some(case(&expand(name, &groups?)))
    }
}

/// A backslash hides the character after it.
fn until_slash(text: &str) -> Option<(&str, &str)> {
    let mut is_hidden = false;
    text.split_once(|c| {
        let is_end = c == '/' && !is_hidden;
        is_hidden = c == '\\' && !is_hidden;
        is_end
    })
}

/// A pattern must match the whole subject. As in Java, `\w` and its kin know only ASCII.
fn compile(pattern: &str) -> Result<Box<PikeVM>, String> {
    let syntax = syntax::Config::new().unicode(false).utf8(false);
    let limits = thompson::Config::new().utf8(false).nfa_size_limit(Some(MAX_PATTERN_MEMORY));
    let built = syntax::parse_with(pattern, &syntax).ok().and_then(|_| {
        PikeVM::builder().syntax(syntax).thompson(limits).build(&format!("^(?:{pattern})$")).ok()
    });
    built.map(Box::new).ok_or_else(|| {
        format!("{} is not a regular expression, or looks around or back", Quoted(pattern))
    })
}

/// Puts the groups in place of `$1` and so on. One that the pattern lacks stays as it is written.
fn expand(template: &str, groups: &[&str]) -> String {
    let (mut name, mut chars) = (String::new(), template.chars().peekable());
    let digit = |c: Option<&char>| Some(c?.to_digit(10)? as usize);
    while let Some(c) = chars.next() {
        match (c, digit(chars.peek()).filter(|group| *group < groups.len())) {
            ('\\', _) => name.extend(chars.next()),
            ('$', Some(mut group)) => {
                chars.next();
                let longer = |group, next| Some(group * 10 + next).filter(|n| *n < groups.len());
                while let Some(longer) = digit(chars.peek()).and_then(|next| longer(group, next)) {
                    group = longer;
                    chars.next();
                }
                name.push_str(groups[group]);
            }
            _ => name.push(c),
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(rules: &str, subject: &str) -> Option<String> {
        Rules::parse(rules).unwrap().user(subject)
    }

    #[test]
    fn the_first_rule_that_matches_the_whole_subject_names_the_user() {
        let rules = r"RULE:^CN=(.*?),OU=Apps$/$1/ , RULE:CN=(\w+),OU=([^,]*),O=.*/$1@$2/L,DEFAULT";
        assert_eq!(user(rules, "CN=Café,OU=Apps").unwrap(), "Café");
        assert_eq!(user(rules, "CN=Ann,OU=Ops,O=X").unwrap(), "ann@ops");
        assert_eq!(user(rules, "L=Y,CN=Ann,OU=Ops,O=X").unwrap(), "L=Y,CN=Ann,OU=Ops,O=X");
        assert_eq!(user("RULE:CN=a|CN=b/x/U", "CN=b").unwrap(), "X");
        assert_eq!(user("RULE:CN=a|CN=b/x/U", "CN=ab"), None);
        assert_eq!(user("", "CN=a").unwrap(), "CN=a");
    }

    #[test]
    fn a_name_takes_escapes_and_only_the_groups_that_there_are() {
        assert_eq!(user(r"RULE:CN=(.)\/(x)?(.)/$1\/$2$31$7\$1/", "CN=a/b").unwrap(), "a/b1$7$1");
        assert_eq!(user("RULE:CN=(.*)/$1/", "CN="), None);
    }

    #[test]
    fn a_malformed_rule_is_refused() {
        for rules in ["default", "DEFAULTS", "RULE:a/b", "RULE:a/b/X", "RULE:(/b/", "RULE:a)|(b/c/"]
        {
            assert!(Rules::parse(rules).is_err(), "{rules}");
        }
    }
}
