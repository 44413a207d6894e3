//! The routes that create, list and delete users, and set their passwords.

use std::fmt;

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use carril_metadata::access::{Credential, Credentials, ScramMechanism};
use carril_metadata::settings::Quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Site;
use crate::access::Visitor;
use crate::failure::Failure;
use crate::lookup::{Body, Name, PATIENCE};

/// GET answers with [`Users`]. POST takes a [`NewUser`] and answers with a [`User`].
pub const USERS_PATH: &str = "/api/v1/users";
/// DELETE answers with a [`DeletedUser`].
pub const USER_PATH: &str = "/api/v1/users/{name}";
/// PUT takes a [`NewPassword`] and answers with a [`User`].
pub const PASSWORD_PATH: &str = "/api/v1/users/{name}/password";

const MAX_PASSWORD_BYTES: usize = 1024;

/// By name.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Users {
    pub users: Vec<User>,
    /// The admin of the node that answered, whose password is in its configuration.
    pub configured_admin: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct User {
    pub name: String,
    pub credentials: Vec<StoredCredential>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct StoredCredential {
    /// `SCRAM-SHA-256` or `SCRAM-SHA-512`.
    pub mechanism: String,
    pub iterations: u32,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewUser {
    pub name: String,
    pub password: Password,
    pub iterations: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPassword {
    pub password: Password,
    pub iterations: Option<u32>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Password(pub String);

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeletedUser {
    pub name: String,
    pub deleted: bool,
}

pub(crate) async fn list(visitor: Visitor) -> Json<Users> {
    let view = visitor.view();
    let users = view.image.users().map(|(name, credentials)| User::of(name, credentials)).collect();
    Json(Users { users, configured_admin: view.settings.security.admin_user.clone() })
}

pub(crate) async fn create(
    State(site): State<Site>,
    visitor: Visitor,
    body: Body<NewUser>,
) -> Result<Json<User>, Failure> {
    let Json(NewUser { name, password, iterations }) = body.map_err(without_values)?;
    if site.broker.image().user(&name).is_some() {
        let message = format!("user {} exists; change its password instead", Quoted(&name));
        return Err(Failure::new(StatusCode::CONFLICT, "user_exists", message));
    }
    store(&site, &visitor, name, NewPassword { password, iterations }).await
}

pub(crate) async fn set_password(
    State(site): State<Site>,
    visitor: Visitor,
    name: Name,
    body: Body<NewPassword>,
) -> Result<Json<User>, Failure> {
    let (Path(name), Json(mut new)) = (name?, body.map_err(without_values)?);
    let earlier = existing(&site, &name)?.into_values().map(|each| each.iterations).max();
    new.iterations = new.iterations.or(earlier);
    store(&site, &visitor, name, new).await
}

pub(crate) async fn delete(
    State(site): State<Site>,
    visitor: Visitor,
    name: Name,
) -> Result<Json<DeletedUser>, Failure> {
    let Path(name) = name?;
    let changes = existing(&site, &name)?.into_keys().map(|each| (each, None)).collect();
    alter(&site, &visitor, name.clone(), changes).await?;
    Ok(Json(DeletedUser { name, deleted: true }))
}

/// Under every mechanism, so that no earlier password lives on under one.
async fn store(
    site: &Site,
    visitor: &Visitor,
    user: String,
    new: NewPassword,
) -> Result<Json<User>, Failure> {
    let (password, iterations) = new.checked()?;
    let (authenticator, from) = (site.broker.authenticator(), visitor.caller().host);
    let mut credentials = Credentials::new();
    for &mechanism in ScramMechanism::EACH {
        let made = authenticator.make_credential(mechanism, password, iterations, from).await;
        credentials.insert(mechanism, made.map_err(|busy| Failure::unavailable(busy.to_string()))?);
    }
    let shown = User::of(&user, &credentials);
    let changes = credentials.into_iter().map(|(each, made)| (each, Some(made))).collect();
    alter(site, visitor, user, changes).await?;
    Ok(Json(shown))
}

async fn alter(
    site: &Site,
    visitor: &Visitor,
    user: String,
    changes: Vec<(ScramMechanism, Option<Credential>)>,
) -> Result<(), Failure> {
    site.broker.alter_user(visitor.caller(), user, changes, PATIENCE).await?;
    visitor.skip_log();
    Ok(())
}

fn existing(site: &Site, name: &str) -> Result<Credentials, Failure> {
    if site.broker.authenticator().is_admin(name) {
        let message = format!("{} is the admin of this node's configuration", Quoted(name));
        return Err(Failure::new(StatusCode::CONFLICT, "refused", message));
    }
    site.broker.image().user(name).cloned().ok_or_else(|| {
        let message = format!("no user is named {}; see `carril user list`", Quoted(name));
        Failure::new(StatusCode::NOT_FOUND, "unknown_user", message)
    })
}

/// The parser's own message would quote a password that is in the wrong place.
fn without_values(rejection: JsonRejection) -> Failure {
    match rejection {
        JsonRejection::JsonDataError(_) => Failure::invalid(
            r#"the body has "password" and, for a new user, "name" as text, and may have "iterations""#,
        ),
        other => other.into(),
    }
}

impl NewPassword {
    fn checked(&self) -> Result<(&str, u32), Failure> {
        let (least, most) = Credential::ITERATIONS.into_inner();
        let (password, iterations) = (&self.password.0, self.iterations.unwrap_or(least));
        // SASL PLAIN could not carry a NUL.
        if !(1..=MAX_PASSWORD_BYTES).contains(&password.len()) || password.contains('\0') {
            let rule = format!("a password has 1 to {MAX_PASSWORD_BYTES} bytes, and no NUL");
            return Err(Failure::invalid(rule));
        }
        if !Credential::ITERATIONS.contains(&iterations) {
            return Err(Failure::invalid(format!("the iterations are from {least} to {most}")));
        }
        Ok((password, iterations))
    }
}

impl User {
    fn of(name: &str, credentials: &Credentials) -> Self {
        let credentials = credentials.iter().map(|(mechanism, credential)| StoredCredential {
            mechanism: mechanism.to_string(),
            iterations: credential.iterations,
        });
        Self { name: name.to_owned(), credentials: credentials.collect() }
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}
