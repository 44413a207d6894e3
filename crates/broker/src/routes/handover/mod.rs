//! Moves a consumer group from a route's source to its target, so that it skips no record.
//!
//! In each lane the group gets the offset of the first record that it has not read in the source.
//! What follows that record may include some that it has, of other source partitions.

mod lane;
mod search;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_metadata::settings::Quoted;
use carril_metadata::{Pause, Route};
use carril_wire::{ErrorCode, Offset, PartitionId, Refusal};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::timeout;

use super::offsets::{Answer, CommitRouted, Noted};
use super::{FeedStatus, RouteStatus};
use crate::Broker;
pub use lane::Landing;
pub(crate) use lane::SeekLane;

const SEARCH_PATIENCE: Duration = Duration::from_secs(12);
const LANES_AT_ONCE: usize = 8;
/// The longest string of Kafka's protocol.
const MAX_GROUP_BYTES: usize = i16::MAX as usize;

type Positions = BTreeMap<i32, Offset>;

/// A move that has been worked out, and has no effect until it is committed.
#[derive(Clone, Debug)]
pub struct GroupMove {
    pub route: Arc<Route>,
    pub to_group: String,
    /// By lane.
    pub landings: Vec<Landing>,
}

impl Broker {
    /// Works out where `to_group` must begin in the target to go on from `group`, which may be the same.
    pub async fn plan_group_move(
        self: &Arc<Self>,
        route: &str,
        group: &str,
        to_group: &str,
    ) -> Result<GroupMove, Refusal> {
        [group, to_group].into_iter().try_for_each(check_id)?;
        let status = self.describe_route(route).await?;
        check_pause(&status)?;
        let positions = self.positions_at_rest(&status.route, group).await?;
        self.check_newcomer(&status.route, to_group).await?;
        self.check_covered(&status, &positions).await?;
        let landings = timeout(SEARCH_PATIENCE, self.landings(&status.route, &positions)).await;
        let landings =
            landings.map_err(|_| unavailable("the search of the target takes too long"))?;
        Ok(GroupMove { route: status.route, to_group: to_group.into(), landings: landings? })
    }

    pub async fn commit_group_move(self: &Arc<Self>, planned: &GroupMove) -> Result<(), Refusal> {
        let noted = |landing: &Landing| Noted { offset: landing.offset, note: String::new() };
        let offsets = (0..).zip(planned.landings.iter().map(noted)).collect();
        self.commit_at_rest(&planned.route, &planned.to_group, offsets).await
    }

    async fn positions_at_rest(
        self: &Arc<Self>,
        route: &Route,
        group: &str,
    ) -> Result<Positions, Refusal> {
        let source = &route.source.name;
        let positions = self.positions_in(source, group).await?;
        if positions.is_empty() {
            let group = Quoted(group);
            return Err(unsafe_move(format!(
                "Group {group} has no committed offset in '{source}'."
            )));
        }
        self.commit_at_rest(route, group, BTreeMap::new()).await?;
        Ok(positions)
    }

    /// A second move would take the group back to where it left the source.
    async fn check_newcomer(self: &Arc<Self>, route: &Route, group: &str) -> Result<(), Refusal> {
        let target = &route.target.name;
        if !self.positions_in(target, group).await?.is_empty() {
            return Err(unsafe_move(format!(
                "Group {} already has offsets in '{target}'. To move it again, first delete them \
                 with kafka-consumer-groups.sh --delete-offsets.",
                Quoted(group)
            )));
        }
        self.commit_at_rest(route, group, BTreeMap::new()).await
    }

    async fn positions_in(
        self: &Arc<Self>,
        topic: &str,
        group: &str,
    ) -> Result<Positions, Refusal> {
        let found = self.fetch_noted(group.into(), topic, None).await?.into_iter();
        Ok(found.map(|(index, noted)| (index, noted.offset)).filter(|(_, at)| at.0 >= 0).collect())
    }

    /// A coordinator takes an outsider's commit, even of nothing, only for a group without members.
    async fn commit_at_rest(
        self: &Arc<Self>,
        route: &Route,
        group: &str,
        offsets: BTreeMap<i32, Noted>,
    ) -> Result<(), Refusal> {
        match self.commit_noted(group.into(), &route.target.name, offsets).await {
            Err(refusal) if refusal.code == ErrorCode::UnknownMemberId => Err(unsafe_move(
                format!("Group {} has active members: stop its consumers first.", Quoted(group)),
            )),
            outcome => outcome,
        }
    }

    /// The target must have all that the group would still read in the source.
    async fn check_covered(
        self: &Arc<Self>,
        RouteStatus { route, feeds, .. }: &RouteStatus,
        positions: &Positions,
    ) -> Result<(), Refusal> {
        let position = |index| positions.get(&index).copied().unwrap_or_default();
        let ask = |index| (PartitionId { topic: route.source.id, index }, position(index));
        let asked: Vec<_> = feeds.iter().map(|feed| ask(feed.partition)).collect();
        for (feed, backlog) in feeds.iter().zip(self.backlogs(&asked).await) {
            let backlog = backlog.ok_or_else(|| silent_source(route, feed))?;
            check_feed(route, feed, position(feed.partition).max(backlog.start))?;
        }
        Ok(())
    }

    async fn landings(
        self: &Arc<Self>,
        route: &Route,
        positions: &Positions,
    ) -> Result<Vec<Landing>, Refusal> {
        let topic = route.target.id;
        let ask =
            |index| SeekLane { lane: PartitionId { topic, index }, positions: positions.clone() };
        let landings = (0..route.lanes.into()).map(|index| self.landing(ask(index)));
        stream::iter(landings).buffered(LANES_AT_ONCE).try_collect().await
    }

    async fn landing(self: &Arc<Self>, seek: SeekLane) -> Result<Landing, Refusal> {
        let lane = seek.lane;
        let silent =
            || unavailable(format!("partition {} of the target is not served", lane.index));
        let leader = self.image().partition(lane).and_then(|it| it.leader).ok_or_else(silent)?;
        match self.ask(leader, CommitRouted::Seek(seek)).await {
            Ok(Ok(Answer::Landing(landing))) => Ok(landing),
            Ok(Err(refusal)) => Err(refusal),
            _ => Err(silent()),
        }
    }
}

fn check_id(group: &str) -> Result<(), Refusal> {
    let fault = if group.is_empty() || group.len() > MAX_GROUP_BYTES {
        format!("A group's id has 1 to {MAX_GROUP_BYTES} bytes.")
    } else if group.starts_with(Route::GROUP_PREFIX) {
        format!("Group {} belongs to a route.", Quoted(group))
    } else {
        return Ok(());
    };
    Err(Refusal::new(ErrorCode::InvalidGroupId, fault))
}

/// Under any pause but an operator's, the target may lack records.
fn check_pause(RouteStatus { route, why_paused, .. }: &RouteStatus) -> Result<(), Refusal> {
    let why = why_paused.as_ref().filter(|_| route.pause != Some(Pause::Operator));
    why.map_or(Ok(()), |why| Err(unsafe_move(format!("Route '{}' is paused. {why}", route.name))))
}

/// A group that is ahead would skip nothing, but read again all that the route has yet to copy.
fn check_feed(route: &Route, feed: &FeedStatus, position: Offset) -> Result<(), Refusal> {
    let copied = feed.progress.ok_or_else(|| silent_source(route, feed))?.offset;
    let place = format!("at offset {position} of {}-{}", route.source.name, feed.partition);
    if position < feed.start {
        return Err(unsafe_move(format!(
            "The group is {place}, which the target has only from offset {}: let the group read \
             up to there first.",
            feed.start
        )));
    }
    if position > copied {
        return Err(unsafe_move(format!(
            "The group is ahead of the route, {place} against {copied}: let the route catch up first."
        )));
    }
    Ok(())
}

fn silent_source(route: &Route, feed: &FeedStatus) -> Refusal {
    unavailable(format!("no leader tells of {}-{}", route.source.name, feed.partition))
}

fn unavailable(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(
        ErrorCode::LeaderNotAvailable,
        format!("Nothing was committed: {cause}. Try again."),
    )
}

fn unsafe_move(cause: String) -> Refusal {
    Refusal::new(ErrorCode::PolicyViolation, cause)
}
