//! Holds what a coordinator told its clients against the records of its log.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Buf;
use carril_wire::Offset;

use crate::Record;
use crate::ledger::History;
use crate::trace::require;

/// A topic and a partition. There is one group, and no value is committed twice.
pub(crate) type Key = (String, i32);

#[derive(Default)]
pub(crate) struct Commits {
    /// How far the log has been parsed.
    parsed: Offset,
    /// For each key its values, by their place in the log.
    logged: BTreeMap<Key, BTreeMap<Offset, i64>>,
    /// Claims that wait until the log has been read far enough.
    claims: Vec<Claim>,
}

pub(crate) enum Claim {
    /// The commit was acknowledged while the watermark was at most `by`.
    Committed { key: Key, value: i64, by: Offset },
    /// The answer to a fetch, given while the log went through `span`.
    Fetched { values: BTreeMap<Key, i64>, span: Range<Offset> },
}

impl Commits {
    pub fn claim(&mut self, claim: Claim) {
        self.claims.push(claim);
    }

    pub fn verify(&mut self, log: &History) {
        while let Some((record, _)) = log.records.get(&self.parsed) {
            if let Some((key, value)) = parse(record) {
                self.logged.entry(key).or_default().insert(self.parsed, value);
            }
            self.parsed.0 += 1;
        }
        let due: Vec<_> = self.claims.extract_if(.., |claim| claim.end() <= self.parsed).collect();
        due.iter().for_each(|claim| self.check(claim));
    }

    /// Whether every claim has been held against the log.
    pub fn is_settled(&self) -> bool {
        self.claims.is_empty()
    }

    fn check(&self, claim: &Claim) {
        match claim {
            Claim::Committed { key, value, by } => require!(
                self.values(key, Offset(0)..*by).any(|logged| logged == *value),
                AcknowledgedCommitIsNeverLost,
                "the log below {by} lacks the commit of {value} for {key:?}"
            ),
            Claim::Fetched { values, span } => {
                for key in self.logged.keys().chain(values.keys()) {
                    self.check_answer(key, values.get(key).copied(), span);
                }
            }
        }
    }

    fn check_answer(&self, key: &Key, answer: Option<i64>, span: &Range<Offset>) {
        let before = self.values(key, Offset(0)..span.start).next_back();
        require!(
            answer == before || self.values(key, span.clone()).any(|value| answer == Some(value)),
            CoordinatorEqualsItsLog,
            "it answered {answer:?} for {key:?}, and its log had {before:?} below {}",
            span.start
        );
    }

    fn values(&self, key: &Key, span: Range<Offset>) -> impl DoubleEndedIterator<Item = i64> {
        let logged = self.logged.get(key).map(|values| values.range(span));
        logged.into_iter().flatten().map(|(_, value)| *value)
    }
}

impl Claim {
    fn end(&self) -> Offset {
        match self {
            Self::Committed { by, .. } => *by,
            Self::Fetched { span, .. } => span.end,
        }
    }
}

/// Reads Kafka's format of an offset commit. `None` for any other record.
fn parse(record: &Record) -> Option<(Key, i64)> {
    const OFFSET_KEY: i16 = 1;
    let mut key = &record.key[..];
    (key.get_i16() == OFFSET_KEY).then_some(())?;
    let [_group, topic] = [(); 2].map(|()| {
        let length = key.get_u16().into();
        String::from_utf8_lossy(&key.copy_to_bytes(length)).into_owned()
    });
    Some(((topic, key.get_i32()), record.value.get(2..)?.get_i64()))
}
