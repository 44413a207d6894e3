//! Which quota applies to a client, and whom it is shared with, by Kafka's rules.

use carril_metadata::Image;
use carril_metadata::access::{EntityName, QuotaEntity, QuotaKind};

/// How one half of an entity stands to the client.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Match {
    Exact,
    Default,
    /// The entity lacks this half, so the quota is shared across it.
    Absent,
}

#[derive(Clone, Copy)]
pub(super) struct Level {
    pub user: Match,
    pub client_id: Match,
}

/// The most specific first.
const LEVELS: [Level; 8] = [
    Level { user: Match::Exact, client_id: Match::Exact },
    Level { user: Match::Exact, client_id: Match::Default },
    Level { user: Match::Exact, client_id: Match::Absent },
    Level { user: Match::Default, client_id: Match::Exact },
    Level { user: Match::Default, client_id: Match::Default },
    Level { user: Match::Default, client_id: Match::Absent },
    Level { user: Match::Absent, client_id: Match::Exact },
    Level { user: Match::Absent, client_id: Match::Default },
];

/// For each of [`QuotaKind::EACH`], the first level that sets it, and to what.
pub(super) fn resolve(image: &Image, user: &str, client_id: &str) -> [Option<(Level, f64)>; 3] {
    let quotas = LEVELS.map(|level| {
        let entity =
            QuotaEntity { user: level.user.name(user), client_id: level.client_id.name(client_id) };
        (level, image.quota(&entity))
    });
    QuotaKind::EACH
        .map(|kind| quotas.iter().find_map(|(level, quota)| Some((*level, (*quota)?.get(kind)?))))
}

impl Match {
    fn name(self, name: &str) -> Option<EntityName> {
        match self {
            Self::Exact => Some(EntityName::Named(name.to_owned())),
            Self::Default => Some(EntityName::Default),
            Self::Absent => None,
        }
    }
}
