//! The metrics page: takes a snapshot of the node, and streams each family's samples from it.
//!
//! The page is never held whole, since it grows with groups times partitions.

mod balancer;
mod cleaner;
mod clients;
mod cluster;
mod family;
mod groups;
mod load;
mod partitions;
mod process;
mod progress;
mod quotas;
mod routes;
mod snapshot;
#[cfg(test)]
mod tests;
mod transactions;

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use futures_util::stream::poll_fn;
use tokio::sync::mpsc::{self, Sender};

use self::family::Family;
use self::snapshot::Snapshot;
use crate::Site;
use crate::failure::Failure;

const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";
const CHUNK_BYTES: usize = 32 << 10;

pub(crate) async fn scrape(State(site): State<Site>) -> Result<impl IntoResponse, Failure> {
    let turn = site.turn_to_scrape().await?;
    let snapshot = Snapshot::take(&site).await;
    let (sender, mut chunks) = mpsc::channel(1);
    tokio::spawn(async move {
        send_page(&snapshot, sender).await;
        drop(turn);
    });
    let body = poll_fn(move |cx| chunks.poll_recv(cx).map(|chunk| chunk.map(Ok::<_, Infallible>)));
    Ok(([(CONTENT_TYPE, TEXT_FORMAT)], Body::from_stream(body)))
}

fn families() -> Vec<&'static Family> {
    let tables = [
        clients::FAMILIES,
        quotas::FAMILIES,
        partitions::FAMILIES,
        load::FAMILIES,
        groups::FAMILIES,
        progress::FAMILIES,
        transactions::FAMILIES,
        cleaner::FAMILIES,
        routes::FAMILIES,
        balancer::FAMILIES,
        cluster::FAMILIES,
        process::FAMILIES,
    ];
    tables.into_iter().flatten().collect()
}

/// Ends early, with `None`, if the client has gone.
async fn send_page(snapshot: &Snapshot, client: Sender<String>) -> Option<()> {
    let mut chunk = String::new();
    for family in families() {
        family.write_heading(&mut chunk).ok()?;
        for sample in (family.samples)(snapshot) {
            family.write_sample(&sample, &mut chunk).ok()?;
            if chunk.len() >= CHUNK_BYTES {
                client.send(std::mem::take(&mut chunk)).await.ok()?;
            }
        }
    }
    client.send(chunk).await.ok()
}
