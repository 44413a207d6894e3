//! Lines rows up in columns.

use crate::logging::Escaped;

const GAP: &str = "  ";

/// Every cell is escaped, so it may hold a user's text.
pub(super) fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| Escaped(cell).to_string()));
    let rows: Vec<_> = [headings.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).fold(0, usize::max)
    });
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| {
            format!("{cell}{}{GAP}", " ".repeat(width - cell.chars().count()))
        });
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
    fn a_cell_may_be_wider_than_a_format_allows() {
        let rows = [["x".repeat(70_000), "b".to_owned()]];
        assert!(table(["X", "Y"], rows).ends_with("x  b"));
    }
}
