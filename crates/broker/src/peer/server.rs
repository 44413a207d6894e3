//! Serves the connections that other nodes open.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use carril_metadata::Decision;
use carril_replication::Lane;
use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::timeout;

use super::frame::{FrameReader, encode, write_frame};
use super::question::{
    Backlogs, Beat, Decide, DescribeQuorum, Enrol, GroupOutlooks, LedTraffic, NodeOutlook, Ping,
    Positions, PrepareHandover, Question, Raft, Reach, ReportLoad, Request, Watermarks,
};
use super::{MAX_CONTROL_FRAME, Purpose, handshake};
use crate::cleaner::CleanedOffsets;
use crate::inspect::{
    AlterGroup, Browse, CountGroups, ExamineGroup, Locate, ReportNode, ReportPartitions,
    ReportSettings, ReportTopics,
};
use crate::routes::{AppendRouted, CommitRouted, ReportRoutes};
use crate::transactions::{Enlist, WriteMarkers};
use crate::{Broker, HotTopics, Stream, VoterChange};

const MAX_OPEN_QUESTIONS: usize = 1024;

impl Broker {
    /// A connection that stays silent for this long is closed; its other end may have vanished.
    pub(crate) const PEER_IDLE_TIMEOUT: Duration = Duration::from_mins(10);

    /// Takes a connection that was accepted on the peer port. `origin` names it in logs.
    pub fn serve_peer(self: &Arc<Self>, stream: Box<dyn Stream>, origin: String) {
        let broker = self.clone();
        self.tasks.on_control(async move {
            if let Err(error) = broker.admit_peer(stream).await {
                tracing::warn!(%origin, %error, "refused a peer connection");
            }
        });
    }

    async fn admit_peer(self: Arc<Self>, mut stream: Box<dyn Stream>) -> io::Result<()> {
        let slot = self.peer_slots.clone().try_acquire_owned();
        let slot = slot.map_err(|_| io::Error::other("too many peer connections are open"))?;
        let welcome = handshake::welcome(&mut stream, self.peers.me());
        let (hello, protocol) = timeout(handshake::TIMEOUT, welcome).await??;
        if hello.purpose == Purpose::Control {
            self.peers.note_protocol(hello.from.node, protocol);
        }
        let (broker, node) = (self.clone(), hello.from.node);
        let serve = async move {
            let Err(error) = match hello.purpose {
                Purpose::Control | Purpose::Data => broker.answer_questions(stream).await,
                _ => broker.follow(stream, node).await,
            };
            tracing::debug!(%node, %error, "peer connection ended");
            drop(slot);
        };
        match hello.purpose {
            Purpose::Probe => {}
            Purpose::Control => self.tasks.on_control(serve),
            Purpose::InSync => self.tasks.on_lane(Lane::InSync, node, serve),
            Purpose::CatchUp => self.tasks.on_lane(Lane::CatchUp, node, serve),
            Purpose::Data => self.tasks.on_data(node.0, serve),
        }
        Ok(())
    }

    async fn answer_questions(
        self: Arc<Self>,
        mut stream: Box<dyn Stream>,
    ) -> io::Result<Infallible> {
        let (mut frames, mut open) = (FrameReader::default(), FuturesUnordered::new());
        loop {
            let next =
                timeout(Self::PEER_IDLE_TIMEOUT, frames.read(&mut stream, MAX_CONTROL_FRAME));
            tokio::select! {
                biased;
                Some((id, answer)) = open.next() => write_frame(&mut stream, &id, &[answer]).await?,
                frame = next, if open.len() < MAX_OPEN_QUESTIONS => {
                    let ((id, request), _): ((u64, Request), _) = frame??;
                    let answer = self.answer(request);
                    open.push(async move { (id, answer.await) });
                }
            }
        }
    }

    /// Answers a peer's question, or this node's own.
    pub(crate) fn answer(self: &Arc<Self>, request: Request) -> BoxFuture<'static, Bytes> {
        fn to<Q: Question>(answer: Q::Answer) -> Bytes {
            encode(&answer)
        }
        let broker = self.clone();
        Box::pin(async move {
            match request {
                Request::Ping(Ping) => to::<Ping>(()),
                Request::Raft(Raft(message)) => {
                    to::<Raft>(broker.quorum.handle(message).await.ok())
                }
                Request::Enrol(Enrol(register)) => to::<Enrol>(broker.enrol(register).await),
                Request::Beat(beat) => to::<Beat>(broker.take_heartbeat(beat)),
                Request::Decide(Decide(commands)) => to::<Decide>(broker.decide(commands).await),
                Request::Reach(Reach(version)) => {
                    broker.host(version).await;
                    to::<Reach>(())
                }
                Request::Positions(asked) => to::<Positions>(broker.positions(asked).await),
                Request::Watermarks(Watermarks(ids)) => {
                    to::<Watermarks>(broker.own_watermarks(ids).await)
                }
                Request::DescribeQuorum(_) => to::<DescribeQuorum>(broker.report_quorum()),
                Request::VoterChange(change) => {
                    to::<VoterChange>(broker.alter_voters(change).await)
                }
                Request::PrepareHandover(PrepareHandover(ids)) => {
                    to::<PrepareHandover>(broker.prepare_own_handovers(ids).await)
                }
                Request::NodeOutlook(_) => {
                    to::<NodeOutlook>(broker.node_outlook().await.map(Decision::abridged))
                }
                Request::GroupOutlooks(GroupOutlooks(limit)) => {
                    to::<GroupOutlooks>(broker.group_outlooks(limit))
                }
                Request::ReportLoad(_) => to::<ReportLoad>(broker.own_load_report().await),
                Request::Backlogs(Backlogs(positions)) => {
                    to::<Backlogs>(broker.own_backlogs(positions).await)
                }
                Request::LedTraffic(_) => to::<LedTraffic>(broker.own_led_traffic().await),
                Request::HotTopics(topics) => to::<HotTopics>(broker.own_heats(topics).await),
                Request::WriteMarkers(asked) => {
                    to::<WriteMarkers>(broker.write_own_markers(asked).await)
                }
                Request::Enlist(asked) => to::<Enlist>(broker.enlist_here(asked).await),
                Request::CleanedOffsets(asked) => {
                    to::<CleanedOffsets>(broker.own_cleaned_offsets(asked).await)
                }
                Request::AppendRouted(asked) => {
                    to::<AppendRouted>(broker.append_routed(asked).await)
                }
                Request::CommitRouted(asked) => {
                    to::<CommitRouted>(broker.commit_routed(asked).await)
                }
                Request::ReportRoutes(asked) => {
                    to::<ReportRoutes>(broker.own_route_reports(asked).await)
                }
                Request::ReportNode(_) => to::<ReportNode>(broker.own_node_figures().await),
                Request::ReportTopics(_) => to::<ReportTopics>(broker.own_topic_figures().await),
                Request::ReportPartitions(asked) => {
                    to::<ReportPartitions>(broker.own_partition_figures(asked).await)
                }
                Request::ReportSettings(_) => to::<ReportSettings>(broker.own_settings()),
                Request::Browse(asked) => to::<Browse>(broker.own_pages(asked).await),
                Request::CountGroups(_) => to::<CountGroups>(broker.own_census().await.0),
                Request::ExamineGroup(ExamineGroup(group)) => {
                    to::<ExamineGroup>(broker.examine_own_group(&group).await)
                }
                Request::AlterGroup(change) => {
                    to::<AlterGroup>(broker.alter_own_group(change).await)
                }
                Request::Locate(asked) => to::<Locate>(broker.locate_here(asked).await),
            }
        })
    }
}
