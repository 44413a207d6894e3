//! DescribeTransactions: where transactional ids stand, as their coordinator knows it.

use carril_transactions::{Describe, Description};
use carril_wire::{Refusal, Timestamp};
use kafka_protocol::messages::describe_transactions_response::{TopicData, TransactionState};
use kafka_protocol::messages::{
    DescribeTransactionsRequest, DescribeTransactionsResponse, TransactionalId,
};

use crate::access::{Operation, Resource, Rule};
use crate::apis::fields::text;
use crate::apis::walk::{distinct, in_waves};
use crate::call::{Answer, Call, Handler};

impl Handler for DescribeTransactionsRequest {
    const NAME: &str = "DescribeTransactions";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let ids = distinct(self.transactional_ids, TransactionalId::clone);
        let states = in_waves(ids, |id| describe(&call, id)).await;
        Answer::Now(DescribeTransactionsResponse::default().with_transaction_states(states))
    }

    fn codes(response: &DescribeTransactionsResponse) -> impl Iterator<Item = i16> {
        response.transaction_states.iter().map(|each| each.error_code)
    }
}

async fn describe(call: &Call, id: TransactionalId) -> TransactionState {
    let found = find(call, &id).await;
    let refused = |code| TransactionState::default().with_error_code(code);
    found.map_or_else(|refusal| refused(refusal.code.code()), described).with_transactional_id(id)
}

async fn find(call: &Call, id: &str) -> Result<Description, Refusal> {
    let access = call.access();
    access.require(Operation::Describe, Resource::TransactionalId(id))?;
    let mut found = call.broker().transaction(Describe { transactional_id: id.to_owned() }).await?;
    found.partitions.retain(|name, _| access.allows(Operation::Describe, Resource::Topic(name)));
    Ok(found)
}

fn described(
    Description { state, producer, timeout, began, partitions }: Description,
) -> TransactionState {
    let topic = |(name, all)| TopicData::default().with_topic(text(name)).with_partitions(all);
    TransactionState::default()
        .with_transaction_state(text(state.name()))
        .with_transaction_timeout_ms(timeout.as_millis().try_into().unwrap_or(i32::MAX))
        .with_transaction_start_time_ms(Timestamp::to_wire(began))
        .with_producer_id(producer.id.0.into())
        .with_producer_epoch(producer.epoch)
        .with_topics(partitions.into_iter().map(topic).collect())
}
