//! Cuts a long list into pages.

use std::ops::Range;

use crate::failure::Failure;

const DEFAULT_LIMIT: usize = 1000;
const MAX_LIMIT: usize = 10_000;

/// The places in a list that a query's `skip` and `limit` ask for.
pub(crate) fn window(skip: Option<usize>, limit: Option<usize>) -> Result<Range<usize>, Failure> {
    let limit = bounded("limit", limit.unwrap_or(DEFAULT_LIMIT), 0, MAX_LIMIT)?;
    let skip = skip.unwrap_or(0);
    Ok(skip..skip.saturating_add(limit))
}

pub(crate) fn cut<I: IntoIterator>(
    all: I,
    window: &Range<usize>,
) -> impl Iterator<Item = I::Item> + use<I> {
    all.into_iter().skip(window.start).take(window.len())
}

pub(crate) fn bounded(name: &str, value: usize, min: usize, max: usize) -> Result<usize, Failure> {
    let invalid = || Failure::invalid(format!("{name} is a number from {min} to {max}"));
    (min..=max).contains(&value).then_some(value).ok_or_else(invalid)
}

/// Tells the names that contain `search`, in either case.
pub(crate) fn searching(search: Option<&str>) -> impl Fn(&str) -> bool + use<> {
    let search = search.unwrap_or_default().to_lowercase();
    move |name| search.is_empty() || name.to_lowercase().contains(&search)
}
