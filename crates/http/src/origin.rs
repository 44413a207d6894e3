//! Keeps web pages of other sites from changing anything through a visitor's browser.
//!
//! A browser names the page's origin in every request that is not a read. Other clients send no
//! `Origin`, and may call the node by any name.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use carril_broker::Broker;

use crate::Site;
use crate::failure::Failure;

pub(crate) async fn guard(
    State(site): State<Site>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    if !request.method().is_safe() && request.headers().contains_key(ORIGIN) {
        let host = same_origin(request.headers());
        if !host.is_some_and(|host| is_own_name(&site.broker, host.host())) {
            let message = "a browser may change things only from a page of this node, opened by \
                           its IP address, as localhost or by the name that it advertises";
            return Err(Failure::new(StatusCode::FORBIDDEN, "foreign_origin", message));
        }
    }
    Ok(next.run(request).await)
}

/// The host that was asked, if the page came from it too.
fn same_origin(headers: &HeaderMap) -> Option<Authority> {
    let (_scheme, origin) = headers.get(ORIGIN)?.to_str().ok()?.split_once("://")?;
    let host = headers.get(HOST)?.to_str().ok()?;
    host.parse().ok().filter(|_| host.eq_ignore_ascii_case(origin))
}

/// Whoever owns any other name can serve a page from it and then point it here (DNS rebinding).
fn is_own_name(broker: &Broker, host: &str) -> bool {
    let view = broker.view();
    let advertised = broker.me().listeners.iter().map(|listener| listener.address.host.as_str());
    let mut names = advertised.chain(["localhost", &view.settings.http_listener.host]);
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || names.any(|name| name.eq_ignore_ascii_case(host))
}
