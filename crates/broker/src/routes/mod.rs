//! Runs the routes whose source partitions this node leads.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Broker;

// SKELETON: every item here is wired in, and is for its owner to replace.
#[derive(Default)]
pub(crate) struct Routes;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AppendRouted;
pub(crate) type RoutedAppended = ();

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CommitRouted;
pub(crate) type RoutedCommitted = ();

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReportRoutes;
pub(crate) type RoutesReported = ();

impl Broker {
    pub(crate) async fn run_routes(self: Arc<Self>) {}

    pub(crate) async fn append_routed(self: &Arc<Self>, _: AppendRouted) -> RoutedAppended {}

    pub(crate) async fn commit_routed(self: &Arc<Self>, _: CommitRouted) -> RoutedCommitted {}

    pub(crate) async fn own_route_reports(self: &Arc<Self>, _: ReportRoutes) -> RoutesReported {}
}
