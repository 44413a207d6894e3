//! Tells callers who they are, and trades a password for a token that a page may keep.
//!
//! The page sends the token in `Authorization`. There is no cookie, so a browser adds nothing by
//! itself to a request that another site causes, or that goes to another port of this host.

use std::collections::HashMap;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use carril_metadata::Image;
use carril_metadata::access::Credentials;
use carril_security::Principal;
use carril_security::sasl::random_key;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::Site;
use crate::access::{Proof, Visitor};
use crate::failure::Failure;

/// GET answers with a [`Whoami`]. POST, with a password, answers with a [`NewSession`]. DELETE,
/// with that token, ends the session and answers with an [`EndedSession`].
pub const SESSION_PATH: &str = "/api/v1/session";

/// No JWT begins like this.
pub(crate) const TOKEN_PREFIX: &str = "carril_";
const LIFETIME: Duration = Duration::from_secs(12 * 3600);
const MAX_SESSIONS: usize = 4096;
const MAX_SESSIONS_OF_A_USER: usize = 32;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Whoami {
    pub principal: String,
    /// `password`, `token`, `session` or `certificate`. `None` for `User:ANONYMOUS`.
    pub authenticated_by: Option<String>,
    pub acls_enforced: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NewSession {
    pub principal: String,
    /// For `Authorization: Bearer`, on this node alone.
    pub token: String,
    pub expires_in_s: u64,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct EndedSession {
    pub ended: bool,
}

/// By token. They last no longer than the process.
#[derive(Default)]
pub(crate) struct Sessions(Mutex<HashMap<String, Session>>);

struct Session {
    principal: Principal,
    /// As they were stored at the login. The configured admin has none.
    credentials: Option<Credentials>,
    began: Instant,
}

pub(crate) async fn describe(visitor: Visitor) -> Json<Whoami> {
    let by = match visitor.proof() {
        Proof::None => None,
        Proof::Password => Some("password"),
        Proof::Token => Some("token"),
        Proof::Session(_) => Some("session"),
        Proof::Certificate => Some("certificate"),
    };
    Json(Whoami {
        principal: visitor.caller().principal.as_str().to_owned(),
        authenticated_by: by.map(str::to_owned),
        acls_enforced: visitor.view().authorizer.is_enforcing(),
    })
}

/// Only a password will do, so that no token can buy itself a longer life.
pub(crate) async fn begin(
    State(site): State<Site>,
    visitor: Visitor,
) -> Result<Json<NewSession>, Failure> {
    if !matches!(visitor.proof(), Proof::Password) {
        return Err(Failure::invalid(if visitor.view().authorizer.is_enforcing() {
            "a session begins with a user name and password, sent as HTTP Basic"
        } else {
            "this node enforces no ACLs, so nobody needs to log in"
        }));
    }
    let principal = &visitor.caller().principal;
    let token = site.sessions.begin(principal, &visitor.view().image);
    let (principal, expires_in_s) = (principal.as_str().to_owned(), LIFETIME.as_secs());
    Ok(Json(NewSession { principal, token, expires_in_s }))
}

pub(crate) async fn end(State(site): State<Site>, visitor: Visitor) -> Json<EndedSession> {
    let Proof::Session(token) = visitor.proof() else {
        visitor.skip_log();
        return Json(EndedSession { ended: false });
    };
    site.sessions.0.lock().remove(token);
    Json(EndedSession { ended: true })
}

impl Sessions {
    /// A session ends early when its user's password changes or the user is deleted.
    pub fn user(&self, token: &str, image: &Image) -> Option<Principal> {
        let sessions = self.0.lock();
        let Session { principal, credentials, began } = sessions.get(token)?;
        let holds = began.elapsed() < LIFETIME && stored(principal, image) == *credentials;
        holds.then(|| principal.clone())
    }

    fn begin(&self, principal: &Principal, image: &Image) -> String {
        let token = format!("{TOKEN_PREFIX}{}", URL_SAFE_NO_PAD.encode(random_key()));
        let mut sessions = self.0.lock();
        make_room(&mut sessions, MAX_SESSIONS_OF_A_USER, |each| each.principal == *principal);
        make_room(&mut sessions, MAX_SESSIONS, |_| true);
        let (credentials, began) = (stored(principal, image), Instant::now());
        sessions
            .insert(token.clone(), Session { principal: principal.clone(), credentials, began });
        token
    }
}

fn stored(principal: &Principal, image: &Image) -> Option<Credentials> {
    image.user(principal.name()).cloned()
}

/// Ends the oldest of those that count, if they have reached `limit`.
fn make_room(
    sessions: &mut HashMap<String, Session>,
    limit: usize,
    counts: impl Fn(&Session) -> bool,
) {
    let counted = || sessions.iter().filter(|(_, session)| counts(session));
    let oldest = counted().min_by_key(|(_, session)| session.began);
    if let Some(token) = oldest.filter(|_| counted().count() >= limit).map(|(it, _)| it.clone()) {
        sessions.remove(&token);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_s_logins_push_out_only_its_own_sessions() {
        let (sessions, image) = (Sessions::default(), Image::default());
        let [alice, bob] = ["alice", "bob"].map(Principal::user);
        let bobs = sessions.begin(&bob, &image);
        let tokens: Vec<_> = (0..100).map(|_| sessions.begin(&alice, &image)).collect();
        let live = tokens.iter().filter_map(|token| sessions.user(token, &image));
        assert_eq!(live.count(), MAX_SESSIONS_OF_A_USER);
        assert_eq!(sessions.user(&bobs, &image), Some(bob));
    }

    #[tokio::test(start_paused = true)]
    async fn a_session_expires() {
        let (sessions, image) = (Sessions::default(), Image::default());
        let token = sessions.begin(&Principal::user("alice"), &image);
        tokio::time::advance(LIFETIME / 2).await;
        assert!(sessions.user(&token, &image).is_some());
        tokio::time::advance(LIFETIME / 2).await;
        assert!(sessions.user(&token, &image).is_none());
    }
}
