//! The first exchange on a peer connection.
//!
//! The caller sends `CRRL`, its oldest and newest protocol versions and a [`Hello`]. The answer is a
//! [`Welcome`] or the reason for a refusal. All of this keeps its shape in every protocol version.
//! Nodes that authenticate each other have done so before, in the transport.

use std::io;
use std::time::Duration;

use carril_replication::Lane;
use carril_wire::{ClusterId, Incarnation, NodeId};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::frame::{FrameReader, invalid, write_frame};
use crate::Stream;

const MAGIC: [u8; 4] = *b"CRRL";
const OLDEST: u16 = 1;
/// A release that speaks a protocol reads the metadata format of the same number.
pub(super) const NEWEST: u16 = 3;
const MAX_FRAME: usize = 1024;
/// For connecting and the handshake together.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(2);

/// One run of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Party {
    /// `None` until it has founded or joined a cluster.
    pub cluster: Option<ClusterId>,
    pub node: NodeId,
    pub incarnation: Incarnation,
}

/// What a connection is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Purpose {
    /// Only to learn who is there.
    Probe,
    Control,
    InSync,
    CatchUp,
    /// Questions that come with clients' traffic, which no heartbeat may wait behind.
    Data,
}

impl From<Lane> for Purpose {
    fn from(lane: Lane) -> Self {
        match lane {
            Lane::InSync => Self::InSync,
            Lane::CatchUp => Self::CatchUp,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub from: Party,
    pub to: NodeId,
    pub purpose: Purpose,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Welcome {
    /// The newest protocol that both speak.
    pub version: u16,
    pub party: Party,
}

/// Opens the exchange, and learns who answered.
pub(crate) async fn greet(stream: &mut Box<dyn Stream>, hello: Hello) -> io::Result<Welcome> {
    stream.write_all(&[&MAGIC[..], &OLDEST.to_be_bytes(), &NEWEST.to_be_bytes()].concat()).await?;
    write_frame(stream, &hello, &[]).await?;
    let (answer, _) = FrameReader::default().read(stream, MAX_FRAME).await?;
    match answer {
        Ok::<_, String>(welcome @ Welcome { version: OLDEST..=NEWEST, .. }) => Ok(welcome),
        Ok(Welcome { version, .. }) => Err(invalid(format!("it chose peer protocol {version}"))),
        Err(reason) => Err(invalid(format!("it refused: {}", reason.escape_debug()))),
    }
}

/// Answers the exchange, and learns who called and in which protocol. A refused caller is told why.
pub(crate) async fn welcome(stream: &mut Box<dyn Stream>, me: Party) -> io::Result<(Hello, u16)> {
    let verdict = read_hello(stream)
        .await
        .and_then(|(hello, version)| Ok((admit(hello, me).map_err(invalid)?, version)));
    let answer = verdict.as_ref().map(|&(_, version)| Welcome { version, party: me });
    let sent = write_frame(stream, &answer.map_err(ToString::to_string), &[]).await;
    verdict.and_then(|admitted| sent.map(|()| admitted))
}

/// Tells a caller that the transport did not admit why that is. Fails if it is no node at all.
pub async fn refuse_peer(stream: &mut Box<dyn Stream>, reason: &str) -> io::Result<()> {
    let hello = read_hello(stream).await;
    let refusal = hello.as_ref().map_or_else(ToString::to_string, |_| reason.to_owned());
    _ = write_frame(stream, &Err::<Welcome, _>(refusal), &[]).await;
    hello.map(drop)
}

async fn read_hello(stream: &mut Box<dyn Stream>) -> io::Result<(Hello, u16)> {
    if stream.read_u32().await?.to_be_bytes() != MAGIC {
        return Err(invalid("this port is for Carril nodes only; clients use the Kafka listener"));
    }
    let (oldest, newest) = (stream.read_u16().await?, stream.read_u16().await?);
    // The hello is read first, because closing with unread bytes would reset the refusal away.
    let hello = FrameReader::default().read(stream, MAX_FRAME).await;
    let version = newest.min(NEWEST);
    if version < oldest.max(OLDEST) {
        return Err(invalid(format!(
            "the caller speaks peer protocol {oldest} to {newest}, and this node \
             {OLDEST} to {NEWEST}: run releases that have one in common"
        )));
    }
    Ok((hello?.0, version))
}

fn admit(hello: Hello, me: Party) -> Result<Hello, String> {
    let (caller, node) = (hello.from.node, me.node);
    if hello.to != node {
        return Err(format!("node {caller} expected node {}, but this is node {node}", hello.to));
    }
    match (hello.purpose, hello.from.cluster, me.cluster) {
        (Purpose::Probe, ..) => Ok(hello),
        (_, Some(theirs), Some(ours)) if theirs == ours => Ok(hello),
        (_, Some(theirs), Some(ours)) => {
            Err(format!("node {caller} belongs to cluster {theirs}, and node {node} to {ours}"))
        }
        _ => Err(format!("nodes {caller} and {node} have not both joined a cluster yet")),
    }
}
