//! Lines rows up in columns.

use unicode_width::UnicodeWidthStr;

use crate::printing::Escaped;

const GAP: &str = "  ";

/// Every cell is escaped, so it may hold a user's text.
pub(super) fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    align([headings.map(str::to_owned)].into_iter().chain(rows))
}

/// One named value on each line, escaped likewise.
pub(super) fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, String)>) -> String {
    align(facts.into_iter().map(|(name, value)| [format!("{name}:"), value]))
}

/// By the columns that a terminal gives each character.
fn align<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.map(|row| row.map(|cell| Escaped(cell).to_string())).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].width()).fold(0, usize::max)
    });
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths);
        let cells =
            cells.map(|(cell, width)| format!("{cell}{}{GAP}", " ".repeat(width - cell.width())));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::table;

    #[test]
    fn cells_are_escaped_before_they_are_measured() {
        let rows = [["a\n\u{9b}".to_owned(), "b".to_owned()]];
        assert_eq!(table(["X", "Y"], rows), "X          Y\na\\n\\u{9b}  b");
    }

    #[test]
    fn wide_and_combining_characters_take_the_columns_that_they_show_in() {
        let rows = [["注文", "b"], ["e\u{301}", "b"]].map(|row| row.map(str::to_owned));
        assert_eq!(table(["X", "Y"], rows), "X     Y\n注文  b\ne\u{301}     b");
    }

    #[test]
    fn a_cell_may_be_wider_than_a_format_allows() {
        let rows = [["x".repeat(70_000), "b".to_owned()]];
        assert!(table(["X", "Y"], rows).ends_with("x  b"));
    }
}
