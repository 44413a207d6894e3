//! AlterUserScramCredentials: sets and deletes credentials, all or none for each user.
//!
//! A salted password is enough to log in with, so only the keys derived from it leave this node.

use std::collections::BTreeMap;

use carril_metadata::access::{Credential, ScramMechanism};
use carril_security::sasl::credential_from_salted;
use carril_wire::{ErrorCode, Refusal};
use kafka_protocol::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use kafka_protocol::messages::alter_user_scram_credentials_response::AlterUserScramCredentialsResult;
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse,
};

use crate::access::{Operation, Rule};
use crate::apis::decisions::{DEFAULT_TIMEOUT, Deadline};
use crate::apis::fields::{code, message, text};
use crate::call::{Answer, Call, Handler};

/// A mechanism's number, and the new credential unless it is to be deleted.
type Asked<'a> = (i8, Option<&'a ScramCredentialUpsertion>);

impl Handler for AlterUserScramCredentialsRequest {
    const NAME: &str = "AlterUserScramCredentials";
    const ACCESS: Rule<Self> = Rule::Cluster(Operation::Alter, |request, code, _| {
        reply(by_user(&request).into_keys().map(|user| (user, Err(code.into()))))
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        let users = by_user(&self);
        let (broker, caller) = (call.broker(), call.caller());
        let alter = |(user, asked): (&&str, &Vec<Asked<'_>>), left| {
            let altered =
                changes(asked).map(|all| broker.alter_user(caller, user.to_string(), all, left));
            async move { altered?.await }
        };
        let each = users.iter().map(Ok).collect();
        let outcomes = Deadline::after(DEFAULT_TIMEOUT).for_each(each, alter).await;
        Answer::Now(reply(users.keys().copied().zip(outcomes)))
    }

    fn codes(response: &AlterUserScramCredentialsResponse) -> impl Iterator<Item = i16> {
        response.results.iter().map(|user| user.error_code)
    }
}

fn by_user(request: &AlterUserScramCredentialsRequest) -> BTreeMap<&str, Vec<Asked<'_>>> {
    let mut users = BTreeMap::<&str, Vec<_>>::new();
    for deletion in &request.deletions {
        users.entry(&deletion.name).or_default().push((deletion.mechanism, None));
    }
    for upsertion in &request.upsertions {
        users.entry(&upsertion.name).or_default().push((upsertion.mechanism, Some(upsertion)));
    }
    users
}

/// One more than there are mechanisms is enough for the controller to see that one is repeated.
fn changes(asked: &[Asked<'_>]) -> Result<Vec<(ScramMechanism, Option<Credential>)>, Refusal> {
    let change = |(code, upsertion): &Asked<'_>| {
        let mechanism = ScramMechanism::from_code(*code).ok_or_else(|| {
            let message = format!("{code} is not the number of a SCRAM mechanism.");
            Refusal::new(ErrorCode::UnsupportedSaslMechanism, message)
        })?;
        Ok((mechanism, upsertion.map(|wire| credential(mechanism, wire)).transpose()?))
    };
    asked.iter().take(ScramMechanism::EACH.len() + 1).map(change).collect()
}

fn credential(
    mechanism: ScramMechanism,
    wire: &ScramCredentialUpsertion,
) -> Result<Credential, Refusal> {
    if wire.salted_password.len() != mechanism.key_len() {
        let message =
            format!("A salted password for {mechanism} has {} bytes.", mechanism.key_len());
        return Err(Refusal::new(ErrorCode::UnacceptableCredential, message));
    }
    let iterations = wire.iterations.try_into().unwrap_or(0);
    Ok(credential_from_salted(mechanism, &wire.salt, iterations, &wire.salted_password))
}

fn reply<'a>(
    outcomes: impl Iterator<Item = (&'a str, Result<(), Refusal>)>,
) -> AlterUserScramCredentialsResponse {
    let results = outcomes.map(|(user, outcome)| {
        AlterUserScramCredentialsResult::default()
            .with_user(text(user))
            .with_error_code(code(&outcome))
            .with_error_message(message(&outcome))
    });
    AlterUserScramCredentialsResponse::default().with_results(results.collect())
}
