//! How a node without a cluster founds or joins one, with no format step.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_wire::{ClusterId, ErrorCode, NodeId};
use futures_util::future::join_all;
use tokio::time::sleep;

use crate::backoff::Backoff;
use crate::data_dir::Identity;
use crate::{Broker, VoterChange};

const RECHECK: Duration = Duration::from_secs(1);

/// What each of the other configured voters said. Those that did not answer are missing.
type Census = BTreeMap<NodeId, Option<ClusterId>>;

impl Broker {
    /// A new node joins the cluster of the configured voters. It founds one only if it has the
    /// lowest id and all of them say that they have none: a node that lost its disk must never
    /// start a second cluster while the first is out of reach.
    pub(super) async fn find_cluster(
        self: &Arc<Self>,
        mut identity: Identity,
    ) -> Result<Identity, String> {
        if identity.cluster.is_some() {
            return Ok(identity);
        }
        let cluster = match self.await_cluster().await {
            Some(cluster) => cluster,
            None => {
                identity.seeks_vote = false;
                self.found_cluster().await?
            }
        };
        identity.cluster = Some(cluster);
        self.data_dir.write_identity(identity).await.map_err(|error| error.to_string())?;
        self.peers.cluster.get_or_init(|| cluster);
        Ok(identity)
    }

    /// Ends with an error if a majority of the configured voters belongs to another cluster.
    pub(super) async fn check_cluster(&self) -> Result<(), String> {
        let (voters, ours) = (self.configured_voters(), self.peers.me().cluster);
        while !voters.is_empty() {
            let mut census = self.census().await;
            census.extend(voters.contains(&self.me.id).then_some((self.me.id, ours)));
            match most_common(&census).filter(|(_, count)| count * 2 > voters.len()) {
                Some((theirs, _)) if Some(theirs) == ours => break,
                Some((theirs, _)) => {
                    return Err(format!(
                        "{:?} holds data of cluster {}, but most of --voters belong to cluster \
                         {theirs}; correct --voters, or join them with an empty --data-dir",
                        self.data_dir.path,
                        ours.map(|id| id.to_string()).unwrap_or_default(),
                    ));
                }
                None => sleep(RECHECK).await,
            }
        }
        Ok(())
    }

    /// A new node among its own configured voters asks for its vote. It takes the place of any
    /// earlier voter with its id, whose disk is gone.
    pub(super) async fn seek_vote(self: &Arc<Self>, identity: Identity) -> Result<(), String> {
        if !identity.seeks_vote {
            return Ok(());
        }
        self.ready().await;
        let (change, mut backoff) =
            (VoterChange { add: Some(self.me.id), remove: None }, Backoff::default());
        while self.change_voters(change).await.is_err_and(|e| e.code != ErrorCode::DuplicateVoter) {
            backoff.wait().await;
        }
        let identity = Identity { seeks_vote: false, ..identity };
        self.data_dir.write_identity(identity).await.map_err(|error| error.to_string())
    }

    /// The cluster to join, or `None` if this node is to found one.
    async fn await_cluster(&self) -> Option<ClusterId> {
        let (voters, mut backoff) = (self.configured_voters(), Backoff::default());
        let is_first = voters.first().is_none_or(|first| *first == self.me.id);
        let mut logged = None;
        while !self.quorum.is_founded() {
            let census = self.census().await;
            let is_silent = |node: &&NodeId| **node != self.me.id && !census.contains_key(node);
            let silent: Vec<_> = voters.iter().filter(is_silent).map(|node| node.0).collect();
            match most_common(&census) {
                Some((cluster, _)) => return Some(cluster),
                None if is_first && silent.is_empty() => break,
                None if logged.as_ref() == Some(&silent) => {}
                None => {
                    tracing::info!(?silent, "waiting for every voter to start, to form a cluster");
                    logged = Some(silent);
                }
            }
            backoff.wait().await;
        }
        None
    }

    async fn found_cluster(&self) -> Result<ClusterId, String> {
        if !self.quorum.is_founded() {
            self.quorum.found().await.map_err(|error| error.to_string())?;
        }
        let cluster =
            self.image().cluster_id().unwrap_or_else(|| ClusterId::random(&mut self.rng()));
        tracing::info!(%cluster, "founded a cluster");
        Ok(cluster)
    }

    async fn census(&self) -> Census {
        let others = self.configured_voters().into_iter().filter(|node| *node != self.me.id);
        let probes =
            others.map(async |node| Some((node, self.peers.probe(node).await.ok()?.cluster)));
        join_all(probes).await.into_iter().flatten().collect()
    }

    fn configured_voters(&self) -> Vec<NodeId> {
        self.view().settings.controller_quorum_voters.keys().copied().collect()
    }
}

fn most_common(census: &Census) -> Option<(ClusterId, usize)> {
    let count = |cluster| census.values().filter(|answer| **answer == Some(cluster)).count();
    census.values().flatten().map(|&cluster| (cluster, count(cluster))).max_by_key(|(_, n)| *n)
}
