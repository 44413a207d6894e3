//! The routes that show the metadata quorum and change its voters.
//!
//! The JSON has types of its own, so that a change to what peers exchange does not reach users.

use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use carril_broker::{QuorumMember, QuorumReport, VoterChange};
use carril_wire::NodeId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Site;
use crate::access::Visitor;
use crate::failure::Failure;

/// GET answers with a [`Quorum`].
pub const QUORUM_PATH: &str = "/api/v1/quorum";
/// POST takes a [`VoterEdit`], and answers with it once it is committed.
pub const VOTERS_PATH: &str = "/api/v1/quorum/voters";

/// The quorum as its leader sees it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Quorum {
    #[schemars(with = "i32")]
    pub leader: NodeId,
    pub term: u64,
    pub committed_index: u64,
    pub voters: Vec<Member>,
    pub learners: Vec<Member>,
}

/// One member. Its figures are `None` until it has answered this leader.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    #[schemars(with = "i32")]
    pub node_id: NodeId,
    pub directory_id: String,
    pub last_index: Option<u64>,
    pub silence_ms: Option<u64>,
}

/// Gives a node a vote, takes one away, or both in one step.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VoterEdit {
    #[schemars(with = "Option<i32>")]
    pub add: Option<NodeId>,
    #[schemars(with = "Option<i32>")]
    pub remove: Option<NodeId>,
}

pub(crate) async fn describe(State(site): State<Site>) -> Result<Json<Quorum>, Failure> {
    Ok(Json(site.broker.describe_quorum().await?.into()))
}

pub(crate) async fn change_voters(
    State(site): State<Site>,
    visitor: Visitor,
    body: Result<Json<VoterEdit>, JsonRejection>,
) -> Result<Json<VoterEdit>, Failure> {
    let Json(edit @ VoterEdit { add, remove }) = body?;
    let fields = [("add", add), ("remove", remove)].into_iter();
    let given = fields.filter_map(|(field, node)| Some(format!("{field}={}", node?)));
    visitor.note(given.collect::<Vec<_>>().join(" "));
    match add.into_iter().chain(remove).min() {
        None => return Err(Failure::invalid(r#"give a node id as "add", "remove" or both"#)),
        Some(NodeId(..0)) => return Err(Failure::invalid("a node id is 0 or more")),
        Some(_) => site.broker.change_voters(VoterChange { add, remove }).await?,
    }
    Ok(Json(edit))
}

impl From<QuorumReport> for Quorum {
    fn from(report: QuorumReport) -> Self {
        Self {
            leader: report.leader,
            term: report.term,
            committed_index: report.committed,
            voters: report.voters.into_iter().map(Member::from).collect(),
            learners: report.learners.into_iter().map(Member::from).collect(),
        }
    }
}

impl From<QuorumMember> for Member {
    fn from(member: QuorumMember) -> Self {
        Self {
            node_id: member.node,
            directory_id: member.directory.to_string(),
            last_index: member.end,
            silence_ms: member.silence.and_then(|silence| silence.as_millis().try_into().ok()),
        }
    }
}
