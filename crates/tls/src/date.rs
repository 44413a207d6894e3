//! Moments in certificates.

use std::fmt;

use rustls::pki_types::UnixTime;

const DAY: i64 = 86_400;

/// Seconds since 1970, shown as a date in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Date(pub i64);

impl Date {
    pub fn now() -> Self {
        UnixTime::now().into()
    }

    /// Reads `YYMMDDHHMMSSZ` or `YYYYMMDDHHMMSSZ`.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let digits = text.strip_suffix(b"Z").filter(|all| all.iter().all(u8::is_ascii_digit))?;
        let (pairs, []) = digits.as_chunks() else { return None };
        let numbers: Vec<_> =
            pairs.iter().map(|[tens, ones]| i64::from((tens - b'0') * 10 + ones - b'0')).collect();
        let (year, &[month, day, hour, minute, second]) = numbers.split_last_chunk()?;
        let year = match *year {
            [year @ ..50] => 2000 + year,
            [year] => 1900 + year,
            [century, year] => century * 100 + year,
            _ => return None,
        };
        let days = days_before(year, month) + day - 1;
        Some(Self(days * DAY + hour * 3600 + minute * 60 + second))
    }
}

/// From 1970 to the first of a month. Years that begin in March have their leap day last.
fn days_before(year: i64, month: i64) -> i64 {
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 - 719_468
}

impl From<UnixTime> for Date {
    fn from(time: UnixTime) -> Self {
        Self(time.as_secs().try_into().unwrap_or(i64::MAX))
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (days, seconds) = (self.0.div_euclid(DAY), self.0.rem_euclid(DAY));
        let year = (1..9999).find(|year| days_before(year + 1, 1) > days).unwrap_or(9999);
        let month = (1..=12).rfind(|month| days_before(year, *month) <= days).unwrap_or(1);
        let day = days - days_before(year, month) + 1;
        write!(f, "{year}-{month:02}-{day:02} {:02}:{:02} UTC", seconds / 3600, seconds / 60 % 60)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_are_read_and_shown() {
        for (text, seconds, shown) in [
            ("700101000000Z", 0, "1970-01-01 00:00 UTC"),
            ("240229235959Z", 1_709_251_199, "2024-02-29 23:59 UTC"),
            ("21000301010200Z", 4_107_546_120, "2100-03-01 01:02 UTC"),
            ("99991231235959Z", 253_402_300_799, "9999-12-31 23:59 UTC"),
        ] {
            let date = Date::parse(text.as_bytes()).unwrap();
            assert_eq!((date.0, &*date.to_string()), (seconds, shown));
        }
        for text in ["", "Z", "2402292359Z", "240229235959", "24022923595xZ"] {
            assert_eq!(Date::parse(text.as_bytes()), None, "{text}");
        }
    }
}
