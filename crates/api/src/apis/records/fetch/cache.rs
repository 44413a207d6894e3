//! Keeps fetch sessions between requests.
//!
//! A session belongs to its connection and ends with it. So it needs no shared lock, no timer and no
//! eviction, and a client that reconnects starts over with a full fetch, as after an eviction.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use carril_wire::ErrorCode;
use kafka_protocol::messages::FetchRequest;

use super::session::{Session, TOPIC_IDS_SINCE};
use crate::call::Call;

/// Clients use one. Beyond these, a connection loses the session that it used longest ago.
const MAX_CONNECTION_SESSIONS: usize = 4;
/// The memory of all sessions together.
const MAX_SESSION_BYTES: usize = 128 * 1024 * 1024;

const OPENING_EPOCH: i32 = 0;
const CLOSING_EPOCH: i32 = -1;

/// The node's allowance of sessions.
#[derive(Default)]
pub(crate) struct SessionQuota {
    open: AtomicUsize,
    bytes: AtomicUsize,
    issued: AtomicU32,
}

/// One connection's sessions, the most recently used last.
#[derive(Default)]
pub(crate) struct Sessions(Vec<(Session, Lease)>);

/// A session's share of the quota, and how the client must ask for it next.
pub(super) struct Lease {
    quota: Arc<SessionQuota>,
    bytes: usize,
    id: i32,
    epoch: i32,
    has_topic_ids: bool,
}

/// The session that a request runs on, brought up to date, with a lease if it is to be kept.
pub(super) fn check_out(
    call: &Call,
    request: &FetchRequest,
    slots: usize,
) -> Result<(Session, Option<Lease>), ErrorCode> {
    let (id, epoch) = (request.session_id, request.session_epoch);
    let has_topic_ids = call.version >= TOPIC_IDS_SINCE;
    if matches!(epoch, OPENING_EPOCH | CLOSING_EPOCH) {
        call.client.sessions.lock().0.retain(|(_, lease)| lease.id != id);
        let mut session = Session::default();
        session.update(request, call.version);
        let quota = &call.client.shared.sessions;
        let lease = (epoch == OPENING_EPOCH).then(|| quota.lease(slots, has_topic_ids)).flatten();
        let lease = lease.and_then(|lease| lease.resized(session.weight()));
        return Ok((session, lease));
    }
    let (mut session, lease) = call.client.sessions.lock().take(id, epoch, has_topic_ids)?;
    session.update(request, call.version);
    let lease = lease.resized(session.weight()).ok_or(ErrorCode::FetchSessionIdNotFound)?;
    Ok((session, Some(lease)))
}

impl Sessions {
    /// Keeps a session for its next epoch, and returns its id. An emptied one ends, with id 0.
    pub(super) fn check_in(&mut self, session: Session, mut lease: Lease) -> i32 {
        if session.is_empty() {
            return 0;
        }
        if self.0.len() == MAX_CONNECTION_SESSIONS {
            self.0.remove(0);
        }
        let id = lease.id;
        lease.epoch = lease.epoch.checked_add(1).unwrap_or(1);
        self.0.push((session, lease));
        id
    }

    fn take(
        &mut self,
        id: i32,
        epoch: i32,
        has_topic_ids: bool,
    ) -> Result<(Session, Lease), ErrorCode> {
        let place = self.0.iter().position(|(_, lease)| lease.id == id);
        let place = place.ok_or(ErrorCode::FetchSessionIdNotFound)?;
        match &self.0[place].1 {
            lease if lease.epoch != epoch => Err(ErrorCode::InvalidFetchSessionEpoch),
            lease if lease.has_topic_ids != has_topic_ids => {
                Err(ErrorCode::FetchSessionTopicIdError)
            }
            _ => Ok(self.0.remove(place)),
        }
    }
}

impl SessionQuota {
    pub fn open(&self) -> usize {
        self.open.load(Relaxed)
    }

    fn lease(self: &Arc<Self>, slots: usize, has_topic_ids: bool) -> Option<Lease> {
        self.open.fetch_update(Relaxed, Relaxed, |open| (open < slots).then_some(open + 1)).ok()?;
        let id = (self.issued.fetch_add(1, Relaxed) % i32::MAX as u32) as i32 + 1;
        Some(Lease { quota: self.clone(), bytes: 0, id, epoch: OPENING_EPOCH, has_topic_ids })
    }
}

impl Lease {
    /// `None` if the quota has no room for a session of this size.
    fn resized(mut self, bytes: usize) -> Option<Self> {
        if bytes != self.bytes {
            let total =
                |all: usize| Some(all - self.bytes + bytes).filter(|all| *all <= MAX_SESSION_BYTES);
            self.quota.bytes.fetch_update(Relaxed, Relaxed, total).ok()?;
            self.bytes = bytes;
        }
        Some(self)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.quota.open.fetch_sub(1, Relaxed);
        self.quota.bytes.fetch_sub(self.bytes, Relaxed);
    }
}
