//! Fetch: reads what has changed in a consumer's partitions, and waits until there is enough.
//!
//! Every fetch runs on a [`Session`], which ends with it unless the client asks to keep it.

mod cache;
mod harvest;
mod reply;
mod session;

use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use tokio::time::{Instant, sleep_until};

use crate::access::Rule;
use crate::apis::fields::millis;
use crate::call::{Answer, Call, Handler};
pub(crate) use cache::{SessionQuota, Sessions};
use harvest::{Harvest, Terms};
use session::Session;

/// How often a parked fetch looks whether the ACLs have changed. Few fetches wait as long.
const ACL_REVIEW: Duration = Duration::from_secs(1);

impl Handler for FetchRequest {
    const NAME: &str = "Fetch";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let settings = call.view().settings.clone();
        let slots = settings.max_incremental_fetch_session_cache_slots;
        let (mut session, lease) = match cache::check_out(&call, &self, slots) {
            Ok(session) => session,
            Err(code) => return Answer::Now(FetchResponse::default().with_error_code(code.code())),
        };
        let max_bytes = settings.fetch_max_bytes.min(call.client.throttle.fetch_room());
        let terms = Terms::new(&self, call.version, max_bytes);
        // A longer wait could hide for ever that the client is gone.
        let wait = millis(self.max_wait_ms).unwrap_or_default().min(settings.connections_max_idle);
        let deadline = (!wait.is_zero() && !session.is_empty()).then(|| Instant::now() + wait);
        drop(self);
        let harvest = long_poll(&call, &mut session, &terms, deadline).await;
        call.client.set_catching_up(harvest.is_catching_up(call.client.is_catching_up(), &terms));
        let response = reply::build(&call.view(), call.listener(), &mut session, harvest, &terms);
        let id = lease.map_or(0, |lease| call.client.sessions.lock().check_in(session, lease));
        Answer::Now(response.with_session_id(id))
    }

    fn codes(response: &FetchResponse) -> impl Iterator<Item = i16> {
        partitions(response).map(|partition| partition.error_code).chain([response.error_code])
    }

    fn payloads(response: &FetchResponse) -> Vec<Bytes> {
        let records = partitions(response).filter_map(|partition| partition.records.as_ref());
        records.filter(|records| !records.is_empty()).cloned().collect()
    }
}

async fn long_poll(
    call: &Call,
    session: &mut Session,
    terms: &Terms,
    deadline: Option<Instant>,
) -> Harvest {
    let mut harvest = Harvest::default();
    harvest.gather(&call.access(), session, terms).await;
    let Some(deadline) = deadline.filter(|_| !harvest.is_enough(terms)) else { return harvest };
    let has_acls = call.client.shared.enforces_acls;
    let alarm = || if has_acls { deadline.min(Instant::now() + ACL_REVIEW) } else { deadline };
    let mut timeout = std::pin::pin!(sleep_until(alarm()));
    while !harvest.is_enough(terms) {
        tokio::select! {
            biased;
            () = call.client.hurried() => break,
            () = session.changed() => {}
            () = &mut timeout => match has_acls {
                true => timeout.as_mut().reset(alarm()),
                false => break,
            },
        }
        harvest.gather(&call.access(), session, terms).await;
        if Instant::now() >= deadline {
            break;
        }
    }
    harvest
}

fn partitions(response: &FetchResponse) -> impl Iterator<Item = &PartitionData> {
    response.responses.iter().flat_map(|topic| &topic.partitions)
}
