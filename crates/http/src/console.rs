//! The console's page and its files, which are part of the binary and hold no data.
//!
//! The page names its files under an edition, which changes with their content. So a browser keeps
//! them for good, and still never mixes two releases' files.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};

use crate::failure::Failure;

pub(crate) const PAGE_PATH: &str = "/";

const EDITION: &str = env!("CONSOLE_EDITION");
/// Trusted Types, with no policy allowed, make the browser refuse to parse any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub(crate) struct File {
    pub path: &'static str,
    media_type: &'static str,
    content: &'static [u8],
}

macro_rules! embed {
    ($name:literal, $media_type:literal) => {
        File {
            path: concat!("/console/{edition}/", $name),
            media_type: $media_type,
            content: include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/console/", $name)),
        }
    };
}

pub(crate) static FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/console.rs"));

pub(crate) async fn page() -> impl IntoResponse {
    static PAGE: LazyLock<String> =
        LazyLock::new(|| include_str!("../console/index.html").replace("EDITION", EDITION));
    ([(CONTENT_SECURITY_POLICY, POLICY)], Html(PAGE.as_str()))
}

impl File {
    /// Behind a load balancer, an upgraded node's page may ask here. That answer must not be kept.
    pub async fn serve(
        &self,
        edition: Result<Path<String>, PathRejection>,
    ) -> Result<Response, Failure> {
        let keep = if edition?.0 == EDITION { "max-age=31536000, immutable" } else { "no-store" };
        Ok(([(CONTENT_TYPE, self.media_type), (CACHE_CONTROL, keep)], self.content).into_response())
    }
}
