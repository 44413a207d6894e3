//! Keeps web pages of other sites from reading or changing anything through a visitor's browser.
//!
//! A page on another origin is known by `Origin` and `Sec-Fetch-Site`, and where a browser sends
//! neither, the answer's headers keep it from the page. A page whose own name has been pointed at
//! this node (DNS rebinding) is on the same origin, and is known only by `Host`. So a browser must
//! use one of the node's names. Other clients may use any, until `carril.http.hosts` is set.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use carril_broker::Broker;

use crate::Site;
use crate::failure::Failure;
use crate::health::{LIVE_PATH, READY_PATH};

/// On every answer, unless its route has set the header.
const SHIELDS: [(&str, &str); 7] = [
    ("cache-control", "no-store"),
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub(crate) async fn guard(State(site): State<Site>, request: Request, next: Next) -> Response {
    let mut response = match check(&site.broker, &request) {
        Ok(()) => next.run(request).await,
        Err(failure) => failure.into_response(),
    };
    for (name, value) in SHIELDS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn check(broker: &Broker, request: &Request) -> Result<(), Failure> {
    let headers = request.headers();
    if !is_from_own_page(broker, request) {
        let message = "a browser may ask only from a page of this node, opened by its IP address, \
                       as localhost, or by a name that it advertises or has in carril.http.hosts";
        return Err(Failure::new(StatusCode::FORBIDDEN, "foreign_origin", message));
    }
    let is_probe = [LIVE_PATH, READY_PATH].contains(&request.uri().path());
    let is_strict = !is_probe && broker.view().settings.security.http_hosts.is_some();
    match text(headers, "host") {
        Some(host) if (is_strict || is_browser(headers)) && !is_own(broker, host) => {
            let message = format!(
                "this node is not known as {host:?}; use its IP address, localhost or a name that \
                 it advertises, or add the name to carril.http.hosts"
            );
            Err(Failure::new(StatusCode::FORBIDDEN, "foreign_host", message))
        }
        _ => Ok(()),
    }
}

/// Also true of a request that comes from no page, or does not say.
fn is_from_own_page(broker: &Broker, request: &Request) -> bool {
    let headers = request.headers();
    let site = text(headers, "sec-fetch-site");
    // Following a link shows the answer to the visitor, not to the page that had the link.
    let is_link = request.method().is_safe() && text(headers, "sec-fetch-dest") == Some("document");
    if !matches!(site, None | Some("same-origin" | "none")) && !is_link {
        return false;
    }
    let Some(origin) = text(headers, "origin") else { return true };
    origin.split_once("://").is_some_and(|(_, origin)| {
        let is_asked = text(headers, "host").is_some_and(|host| host.eq_ignore_ascii_case(origin));
        // A proxy may have rewritten `Host`.
        (is_asked || site == Some("same-origin")) && is_own(broker, origin)
    })
}

/// Browsers send fetch metadata only over TLS and to loopback, and some let a page replace
/// `User-Agent`. A page can change `Accept-Language` too, but it cannot take it away.
fn is_browser(headers: &HeaderMap) -> bool {
    let has = |name| headers.contains_key(name);
    // Node.js's `fetch` names a language and a mode. No browser names a mode without a site.
    has("sec-fetch-site")
        || has("accept-language") && !has("sec-fetch-mode")
        || text(headers, "user-agent").is_some_and(|agent| agent.contains("Gecko"))
}

/// Whoever owns any other name can serve a page from it, and then point it here.
fn is_own(broker: &Broker, authority: &str) -> bool {
    let Ok(authority) = authority.parse::<Authority>() else { return false };
    let (host, settings) = (authority.host(), &broker.view().settings);
    let advertised = broker.me().listeners.iter().map(|listener| &listener.address.host);
    let listed = settings.security.http_hosts.iter().flatten();
    let names = advertised.chain([&settings.http_listener.host]).chain(listed);
    let mut names = names.map(String::as_str).chain(["localhost"]);
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || names.any(|name| name.eq_ignore_ascii_case(host))
}

/// A header that is not ASCII is there, and equal to nothing that is asked for.
fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}
