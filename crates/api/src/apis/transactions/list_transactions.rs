//! ListTransactions: the transactional ids that this node coordinates.

use std::sync::Arc;

use carril_groups::Pattern;
use carril_transactions::{List, Listing, State};
use carril_wire::{ErrorCode, ProducerId, Refusal};
use kafka_protocol::messages::list_transactions_response::TransactionState;
use kafka_protocol::messages::{ListTransactionsRequest, ListTransactionsResponse};
use kafka_protocol::protocol::StrBytes;

use crate::access::{Operation, Resource, Rule};
use crate::apis::fields::{code, millis, text};
use crate::apis::walk::distinct;
use crate::call::{Answer, Call, Handler};

/// Kafka has these states too. No id is ever in them here.
const UNUSED_STATES: [&str; 2] = ["Dead", "PrepareEpochFence"];

impl Handler for ListTransactionsRequest {
    const NAME: &str = "ListTransactions";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let found = list(&call, &self).await;
        let mut unknown = distinct(self.state_filters, StrBytes::clone);
        unknown.retain(|name| State::named(name).is_none() && !UNUSED_STATES.contains(&&**name));
        Answer::Now(
            ListTransactionsResponse::default()
                .with_error_code(code(&found))
                .with_unknown_state_filters(unknown)
                .with_transaction_states(found.into_iter().flatten().map(listed).collect()),
        )
    }

    fn codes(response: &ListTransactionsResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}

async fn list(call: &Call, request: &ListTransactionsRequest) -> Result<Vec<Listing>, Refusal> {
    // An empty list would make every open transaction look hung.
    if !call.view().is_current {
        return Err(ErrorCode::CoordinatorLoadInProgress.into());
    }
    let pattern = request.transactional_id_pattern.as_deref().filter(|text| !text.is_empty());
    let pattern = pattern.map(Pattern::compile).transpose()?;
    // Whatever kept a coordinator from answering, this is the code that clients retry.
    let found = call.broker().list_transactions(filters(request)).await;
    let mut found = found.or(Err(ErrorCode::CoordinatorLoadInProgress))?;
    let access = call.access();
    found.retain(|Listing { transactional_id: id, .. }| {
        access.allows(Operation::Describe, Resource::TransactionalId(id))
            && pattern.as_ref().is_none_or(|pattern| pattern.matches(id))
    });
    Ok(found)
}

/// An empty filter lets everything pass.
fn filters(request: &ListTransactionsRequest) -> List {
    let (states, producers) = (&request.state_filters, &request.producer_id_filters);
    List {
        states: (!states.is_empty())
            .then(|| states.iter().filter_map(|name| State::named(name)).collect()),
        producers: (!producers.is_empty())
            .then(|| Arc::new(producers.iter().map(|id| ProducerId(id.0)).collect())),
        longer_than: millis(request.duration_filter),
    }
}

fn listed(listing: Listing) -> TransactionState {
    TransactionState::default()
        .with_transactional_id(text(&*listing.transactional_id))
        .with_producer_id(listing.producer.0.into())
        .with_transaction_state(text(listing.state.name()))
}
