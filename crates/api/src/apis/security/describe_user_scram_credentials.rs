//! DescribeUserScramCredentials: the mechanisms and iterations of users, and never their keys.

use std::collections::BTreeMap;

use carril_metadata::Image;
use carril_metadata::access::Credentials;
use carril_wire::{ErrorCode, Refusal};
use kafka_protocol::messages::describe_user_scram_credentials_request::UserName;
use kafka_protocol::messages::describe_user_scram_credentials_response::{
    CredentialInfo, DescribeUserScramCredentialsResult,
};
use kafka_protocol::messages::{
    DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse,
};

use crate::access::{Operation, Rule};
use crate::apis::fields::{code, message, text};
use crate::call::{Answer, Call, Handler};

impl Handler for DescribeUserScramCredentialsRequest {
    const NAME: &str = "DescribeUserScramCredentials";
    const ACCESS: Rule<Self> = Rule::Cluster(Operation::Describe, |request, code, _| {
        let users = request.users.iter().flatten();
        reply(users.map(|user| result(&user.name, Err(code.into())))).with_error_code(code.code())
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        let image = &call.view().image;
        Answer::Now(match self.users.as_deref().unwrap_or_default() {
            [] => reply(image.users().map(|(user, credentials)| result(user, Ok(credentials)))),
            users => named(image, users),
        })
    }

    fn codes(response: &DescribeUserScramCredentialsResponse) -> impl Iterator<Item = i16> {
        response.results.iter().map(|user| user.error_code).chain([response.error_code])
    }
}

fn named(image: &Image, users: &[UserName]) -> DescribeUserScramCredentialsResponse {
    let mut mentions = BTreeMap::<&str, usize>::new();
    users.iter().for_each(|user| *mentions.entry(&user.name).or_default() += 1);
    let unknown = || Refusal::new(ErrorCode::ResourceNotFound, "The user has no credentials.");
    let repeated = || Refusal::new(ErrorCode::DuplicateResource, "The request names this twice.");
    reply(mentions.into_iter().map(|(user, mentions)| match mentions {
        1 => result(user, image.user(user).ok_or_else(unknown)),
        _ => result(user, Err(repeated())),
    }))
}

fn reply(
    results: impl Iterator<Item = DescribeUserScramCredentialsResult>,
) -> DescribeUserScramCredentialsResponse {
    DescribeUserScramCredentialsResponse::default()
        .with_error_message(None)
        .with_results(results.collect())
}

fn result(user: &str, found: Result<&Credentials, Refusal>) -> DescribeUserScramCredentialsResult {
    let infos = found.iter().copied().flatten().map(|(mechanism, credential)| {
        CredentialInfo::default()
            .with_mechanism(mechanism.code())
            .with_iterations(credential.iterations.cast_signed())
    });
    DescribeUserScramCredentialsResult::default()
        .with_user(text(user))
        .with_error_code(code(&found))
        .with_error_message(message(&found))
        .with_credential_infos(infos.collect())
}
