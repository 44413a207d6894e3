//! Reads and writes moments, which the API counts in milliseconds since 1970.

use std::time::{Duration, UNIX_EPOCH};

use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat};

const UNITS: [(char, i64); 4] = [('s', 1_000), ('m', 60_000), ('h', 3_600_000), ('d', 86_400_000)];
const EXPECTED: &str = "expected a time with its zone such as 2026-03-01T09:30:00Z, a day in UTC \
    such as 2026-03-01, an age such as 90s, 15m, 2h or 7d, or milliseconds since 1970";

/// For a flag's value.
pub(crate) fn parse(text: &str) -> Result<i64, &'static str> {
    parse_at(text, UNIX_EPOCH.elapsed().as_ref().map_or(0, Duration::as_millis) as i64)
}

fn parse_at(text: &str, now: i64) -> Result<i64, &'static str> {
    let age = |(unit, ms): (char, i64)| {
        let count: u32 = text.strip_suffix(unit)?.parse().ok()?;
        Some((now - i64::from(count) * ms).max(0))
    };
    let moment = || DateTime::parse_from_rfc3339(text).ok().map(|it| it.timestamp_millis());
    let day = || {
        let day: NaiveDate = text.parse().ok()?;
        Some(day.and_time(NaiveTime::MIN).and_utc().timestamp_millis())
    };
    let found = text.parse().ok().or_else(|| UNITS.into_iter().find_map(age));
    found.or_else(moment).or_else(day).filter(|ms| *ms >= 0).ok_or(EXPECTED)
}

/// In UTC, in a form that [`parse`] reads.
pub(crate) fn stamp(ms: i64) -> String {
    let moment = DateTime::from_timestamp_millis(ms);
    moment.map_or(ms.to_string(), |it| it.to_rfc3339_opts(SecondsFormat::Millis, true))
}

#[cfg(test)]
mod tests {
    use super::{parse_at, stamp};

    const NEW_YEAR: i64 = 1_767_225_600_000;

    #[test]
    fn every_form_of_a_moment_is_read() {
        let stamped = stamp(NEW_YEAR);
        for text in [&stamped, "2026-01-01T01:00:00+01:00", "2026-01-01", "1767225600000", "2h"] {
            assert_eq!(parse_at(text, NEW_YEAR + 7_200_000), Ok(NEW_YEAR), "{text}");
        }
        assert_eq!(parse_at("4000000000d", NEW_YEAR), Ok(0));
    }

    #[test]
    fn a_time_without_a_zone_is_not_guessed_at() {
        for text in ["2026-01-01T00:00:00", "-1", "-2h", "1969-12-31", "h", "2w", ""] {
            assert!(parse_at(text, NEW_YEAR).is_err(), "{text}");
        }
    }
}
