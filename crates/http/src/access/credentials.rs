//! Reads the `Authorization` header.

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

pub(super) enum Credentials<'a> {
    Basic { user: String, password: String },
    Bearer(&'a str),
}

/// An error repeats nothing of the header.
pub(super) fn read(headers: &HeaderMap) -> Result<Option<Credentials<'_>>, &'static str> {
    let mut all = headers.get_all(AUTHORIZATION).iter();
    let Some(header) = all.next() else { return Ok(None) };
    if all.next().is_some() {
        return Err("there is more than one Authorization header");
    }
    match header.to_str().ok().and_then(|header| header.split_once(' ')) {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("basic") => {
            basic(rest.trim()).map(Some).ok_or("Basic takes USER:PASSWORD in UTF-8 and Base64")
        }
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("bearer") => {
            Ok(Some(Credentials::Bearer(rest.trim())))
        }
        _ => Err("the Authorization header is neither Basic nor Bearer"),
    }
}

fn basic(encoded: &str) -> Option<Credentials<'static>> {
    let text = String::from_utf8(STANDARD.decode(encoded).ok()?).ok()?;
    let (user, password) = text.split_once(':')?;
    Some(Credentials::Basic { user: user.to_owned(), password: password.to_owned() })
}
