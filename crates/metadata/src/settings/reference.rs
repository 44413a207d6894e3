//! The table of settings as Markdown.

use super::definition::{Changes, Definition, Effect};
use super::table::{self, GROUP, TOPIC};

const COLUMNS: &str = "| Setting | Default | Takes | Meaning |\n|---|---|---|---|\n";

/// The reference tables, under third-level headings.
pub fn reference() -> String {
    let (fixed, changeable) =
        table::own_node_settings().iter().partition(|setting| setting.changes == Changes::AtStart);
    let by_listener = table::listener::rows().collect();
    let (applied, ignored) = TOPIC.values().partition(|setting| setting.effect == Effect::Applied);
    let names = table::ignored_node_settings().map(|setting| format!("- `{}`\n", setting.name));
    let sections = [
        ("Node settings read at start", rows(fixed)),
        ("Node settings that can change at run time", rows(changeable)),
        ("Security settings, read at start", rows(table::security_settings().iter().collect())),
        ("Security settings that can differ by listener, read at start", rows(by_listener)),
        ("Topic settings", rows(applied)),
        ("Group settings", rows(GROUP.values().copied().collect())),
        ("Topic settings that are accepted and have no effect", rows(ignored)),
        ("Node settings that are accepted and have no effect", names.collect()),
    ];
    sections.map(|(heading, body)| format!("### {heading}\n\n{body}")).join("\n")
}

fn rows(settings: Vec<&Definition>) -> String {
    COLUMNS.to_owned() + &settings.into_iter().map(row).collect::<String>()
}

fn row(setting: &Definition) -> String {
    let default = match setting.default {
        None | Some("") => "none".to_owned(),
        Some(value) => format!("`{value}`"),
    };
    let names = setting.synonyms.iter().flat_map(|synonyms| synonyms.names());
    let synonyms: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    let mut meaning = setting.description.to_string();
    if !synonyms.is_empty() {
        meaning += &format!(" On a node: {}.", synonyms.join(", else "));
    }
    format!("| `{}` | {default} | {} | {meaning} |\n", setting.name, setting.form)
}
