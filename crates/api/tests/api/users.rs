//! Setting, listing and deleting SCRAM credentials.

use carril_wire::ErrorCode::{self, *};
use kafka_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use kafka_protocol::messages::describe_user_scram_credentials_request::UserName;
use kafka_protocol::messages::*;

use crate::client::{Client, error, text};
use crate::node::Node;

const SHA_256: i8 = 1;
const SHA_512: i8 = 2;

crate::scenarios! {
    credentials_are_set_listed_and_deleted,
    a_users_changes_are_refused_together_and_cost_no_other_user,
}

fn credentials_are_set_listed_and_deleted(client: &mut Client) {
    let both = vec![upsert("a", SHA_256), upsert("a", SHA_512).with_iterations(8192)];
    assert_eq!(alter(client, &[], both), [None]);
    let listed = [Ok(vec![(SHA_256, 4096), (SHA_512, 8192)])];
    assert_eq!(describe(client, None), listed);
    assert_eq!(describe(client, Some(&[])), listed);
    assert_eq!(alter(client, &[("a", SHA_256)], Vec::new()), [None]);
    assert_eq!(
        describe(client, Some(&["a", "b", "c", "c"])),
        [Ok(vec![(SHA_512, 8192)]), Err(ResourceNotFound), Err(DuplicateResource)]
    );
    assert_eq!(alter(client, &[("a", SHA_512)], Vec::new()), [None]);
    assert_eq!(describe(client, None), []);
}

fn a_users_changes_are_refused_together_and_cost_no_other_user(client: &mut Client) {
    let good = || upsert("u", SHA_512);
    for (bad, code) in [
        (good().with_iterations(4095), UnacceptableCredential),
        (good().with_iterations(-1), UnacceptableCredential),
        (good().with_iterations(16_385), UnacceptableCredential),
        (good().with_salted_password(vec![1; 32].into()), UnacceptableCredential),
        (good().with_mechanism(0), UnsupportedSaslMechanism),
        (upsert("u", SHA_256), DuplicateResource),
    ] {
        let changes = vec![upsert("u", SHA_256), bad, upsert("v", SHA_256)];
        assert_eq!(alter(client, &[], changes), [Some(code), None]);
    }
    assert_eq!(alter(client, &[("u", SHA_256)], vec![good()]), [Some(ResourceNotFound)]);
    assert_eq!(alter(client, &[], vec![upsert("", SHA_256)]), [Some(UnacceptableCredential)]);
    assert_eq!(alter(client, &[("v", SHA_256)], Vec::new()), [None]);
    assert_eq!(describe(client, None), []);
}

#[test]
fn the_configured_admin_cannot_be_altered() {
    let admin = [("carril.admin.user", "root"), ("carril.admin.password", "a long password")];
    let node = Node::start(&admin);
    let codes = alter(&mut node.client(), &[], vec![upsert("root", SHA_256)]);
    assert_eq!(codes, [Some(UnacceptableCredential)]);
}

fn upsert(user: &str, mechanism: i8) -> ScramCredentialUpsertion {
    ScramCredentialUpsertion::default()
        .with_name(text(user))
        .with_mechanism(mechanism)
        .with_iterations(4096)
        .with_salt("salt".into())
        .with_salted_password(vec![1; if mechanism == SHA_256 { 32 } else { 64 }].into())
}

fn alter(
    client: &mut Client,
    deletions: &[(&str, i8)],
    upsertions: Vec<ScramCredentialUpsertion>,
) -> Vec<Option<ErrorCode>> {
    let deletions = deletions.iter().map(|(user, mechanism)| {
        ScramCredentialDeletion::default().with_name(text(user)).with_mechanism(*mechanism)
    });
    let request = AlterUserScramCredentialsRequest::default()
        .with_deletions(deletions.collect())
        .with_upsertions(upsertions);
    client.ask(&request).results.iter().map(|result| error(result.error_code)).collect()
}

/// A user's mechanisms, each with its iterations.
type Described = Result<Vec<(i8, i32)>, ErrorCode>;

fn describe(client: &mut Client, users: Option<&[&str]>) -> Vec<Described> {
    let user = |name: &&str| UserName::default().with_name(text(name));
    let users = users.map(|names| names.iter().map(user).collect());
    let response = client.ask(&DescribeUserScramCredentialsRequest::default().with_users(users));
    let results = response.results.iter().map(|result| {
        let infos = result.credential_infos.iter().map(|info| (info.mechanism, info.iterations));
        error(result.error_code).map_or(Ok(infos.collect()), Err)
    });
    results.collect()
}
