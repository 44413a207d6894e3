//! Who is asking, and whether they may. Every route of the table stands behind [`gate`].

mod admission;
mod credentials;
mod visitor;

use axum::extract::{FromRequestParts, RawPathParams, Request, State};
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use carril_metadata::access::Operation;
use carril_security::Resource;

pub(crate) use self::admission::Proof;
pub(crate) use self::visitor::Visitor;
use crate::Site;
use crate::failure::Failure;

const BASIC_CHALLENGE: &str = r#"Basic realm="Carril", charset="UTF-8""#;
const BEARER_CHALLENGE: &str = r#"Bearer realm="Carril""#;
/// A page sends this header to keep the browser from opening its own dialog for a password.
const FROM_SCRIPT: &str = "x-requested-with";

/// What a route asks of its caller, where ACLs are enforced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Nothing; credentials are not looked at.
    Open,
    /// `Open` under `carril.http.metrics.public`, and otherwise Describe on the cluster.
    Metrics,
    /// Only to be admitted to the port.
    Anyone,
    Cluster(Operation),
    /// On the topic that is the path's `{topic}`.
    Topic(Operation),
    /// On the group that is the path's `{group}`.
    Group(Operation),
    /// As `Anyone`, and the handler leaves out what the caller may not see.
    Filtered,
    /// The handler finds out which resources are meant, and calls `Visitor::require`.
    ByHandler,
}

pub(crate) async fn gate(
    State((site, access)): State<(Site, Access)>,
    request: Request,
    next: Next,
) -> Response {
    let is_from_script = request.headers().contains_key(FROM_SCRIPT);
    let mut response = pass(&site, access, request, next).await.into_response();
    if response.status() == StatusCode::UNAUTHORIZED {
        let challenges = [BASIC_CHALLENGE, BEARER_CHALLENGE].into_iter();
        for challenge in challenges.skip(is_from_script.into()) {
            response.headers_mut().append(WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
        }
    }
    response
}

async fn pass(
    site: &Site,
    access: Access,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    if access.is_open(site) {
        return Ok(next.run(request).await);
    }
    let (mut parts, body) = request.into_parts();
    let visitor = admission::admit(site, &parts).await?;
    access.check(&visitor, &mut parts).await?;
    parts.extensions.insert(visitor.clone());
    let request = Request::from_parts(parts, body);
    let response = if request.method().is_safe() {
        next.run(request).await
    } else {
        change(visitor.clone(), request, next).await?
    };
    if access == Access::ByHandler && response.status().is_success() && !visitor.was_checked() {
        return Err(broken("the route did not check its caller"));
    }
    Ok(response)
}

/// In a task of its own, so that a connection which ends meanwhile cannot keep it out of the log.
async fn change(visitor: Visitor, request: Request, next: Next) -> Result<Response, Failure> {
    let task = tokio::spawn(async move {
        let response = next.run(request).await;
        visitor.log_change(response.status());
        response
    });
    task.await.map_err(|_| Failure::unavailable("the node is stopping"))
}

impl Access {
    fn is_open(self, site: &Site) -> bool {
        self == Self::Open
            || self == Self::Metrics && site.broker.view().settings.security.http_metrics_public
    }

    async fn check(self, visitor: &Visitor, parts: &mut Parts) -> Result<(), Failure> {
        match self {
            Self::Open | Self::Anyone | Self::Filtered | Self::ByHandler => Ok(()),
            Self::Metrics => visitor.require(Operation::Describe, Resource::Cluster),
            Self::Cluster(operation) => visitor.require(operation, Resource::Cluster),
            Self::Topic(operation) => {
                visitor.require(operation, Resource::Topic(&parameter(parts, "topic").await?))
            }
            Self::Group(operation) => {
                visitor.require(operation, Resource::Group(&parameter(parts, "group").await?))
            }
        }
    }
}

/// Decoded as the handler's `Path` will have it.
async fn parameter(parts: &mut Parts, name: &str) -> Result<String, Failure> {
    let all = RawPathParams::from_request_parts(parts, &()).await;
    let all = all.map_err(|rejection| Failure::invalid(rejection.body_text()))?;
    let found = all.iter().find_map(|(each, value)| (each == name).then(|| value.to_owned()));
    found.ok_or_else(|| broken("the route's path lacks what its access rule is about"))
}

fn broken(message: &str) -> Failure {
    Failure::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", message)
}
