//! How a refused request is answered: a status, a code for programs and a sentence for people.

use axum::Json;
use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use carril_wire::{ErrorCode, Refusal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The body of every error of the JSON API.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ErrorBody {
    pub error: ErrorDetail,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ErrorDetail {
    /// A word that stays the same from release to release, such as `not_a_voter`.
    pub code: String,
    pub message: String,
}

pub(crate) struct Failure {
    status: StatusCode,
    error: ErrorDetail,
}

impl Failure {
    /// A parser's message may repeat the caller's text raw, and has to stay one line.
    pub fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        let mut line = String::new();
        for letter in message.into().chars() {
            if letter.is_control() { line.extend(letter.escape_debug()) } else { line.push(letter) }
        }
        Self { status, error: ErrorDetail { code: code.to_owned(), message: line } }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub fn unauthenticated(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthenticated", message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message)
    }
}

/// A request that reaches the broker is well formed, so its refusal is about the cluster's state.
impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal.code {
            ErrorCode::VoterNotFound => "not_a_voter",
            ErrorCode::DuplicateVoter => "already_a_voter",
            code if code.is_retriable() => return Self::unavailable(refusal.to_string()),
            _ => "refused",
        };
        Self::new(StatusCode::CONFLICT, code, refusal.to_string())
    }
}

impl From<JsonRejection> for Failure {
    fn from(rejection: JsonRejection) -> Self {
        let (status, message) = (rejection.status(), rejection.body_text());
        match status {
            StatusCode::UNSUPPORTED_MEDIA_TYPE => Self::new(status, "not_json", message),
            StatusCode::PAYLOAD_TOO_LARGE => Self::new(status, "too_large", message),
            _ => Self::invalid(message),
        }
    }
}

impl From<PathRejection> for Failure {
    fn from(rejection: PathRejection) -> Self {
        Self::invalid(rejection.body_text())
    }
}

impl From<QueryRejection> for Failure {
    fn from(rejection: QueryRejection) -> Self {
        Self::invalid(rejection.body_text())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(ErrorBody { error: self.error })).into_response()
    }
}
