//! The table of settings as Markdown.

use super::definition::{Changes, Definition};
use super::table::{self, TOPIC};

const COLUMNS: &str = "| Setting | Default | Takes | Meaning |\n|---|---|---|---|\n";

/// The reference tables, under third-level headings.
pub fn reference() -> String {
    let (fixed, changeable): (Vec<_>, Vec<_>) =
        table::own_node_settings().iter().partition(|setting| setting.changes == Changes::AtStart);
    let ignored = table::ignored_node_settings().map(|setting| format!("- `{}`\n", setting.name));
    [
        format!("### Node settings read at start\n\n{COLUMNS}{}", rows(fixed)),
        format!("### Node settings that can change at run time\n\n{COLUMNS}{}", rows(changeable)),
        format!("### Topic settings\n\n{COLUMNS}{}", rows(TOPIC.values().copied())),
        format!(
            "### Node settings that are accepted and have no effect\n\n{}",
            ignored.collect::<String>()
        ),
    ]
    .join("\n")
}

fn rows<'a>(settings: impl IntoIterator<Item = &'a Definition>) -> String {
    settings.into_iter().map(row).collect()
}

fn row(setting: &Definition) -> String {
    let default = match setting.default {
        None | Some("") => "none".to_owned(),
        Some(value) => format!("`{value}`"),
    };
    let synonyms: Vec<_> =
        setting.node_synonyms().iter().map(|node| format!("`{}`", node.name)).collect();
    let mut meaning = setting.documentation().into_owned();
    if !synonyms.is_empty() {
        meaning += &format!(" On a node: {}.", synonyms.join(", else "));
    }
    format!("| `{}` | {default} | {} | {meaning} |\n", setting.name, setting.form)
}
