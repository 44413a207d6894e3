//! The table of HTTP routes. The router is built from it, and a row cannot lack its access rule.

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, MethodRouter, on};
use carril_metadata::access::Operation::{
    Alter, AlterConfigs, Delete, Describe, DescribeConfigs, Read,
};

use crate::access::Access::{
    self, Anyone, ByHandler, Cluster, Filtered, Group, Metrics, Open, Topic,
};
use crate::balance::{self, drain};
use crate::routes::{self, handover};
use crate::{Site, acls, health, hot, metrics, quorum, session, users};
use crate::{cluster, console, groups, openapi, records, settings, topics};

/// One method on one path.
pub struct Endpoint {
    pub method: Method,
    /// With its parameters in braces, as in OpenAPI.
    pub path: &'static str,
    pub access: Access,
    pub(crate) handler: MethodRouter<Site>,
}

/// Everything that the port answers. `HEAD` goes with each `GET`.
pub fn endpoints() -> Vec<Endpoint> {
    [probes(), cluster(), topics(), groups(), settings(), balancer(), routing(), security()]
        .into_iter()
        .flatten()
        .chain(console())
        .collect()
}

fn probes() -> Vec<Endpoint> {
    vec![
        get(health::LIVE_PATH, Open, health::live),
        get(health::READY_PATH, Open, health::ready),
        get("/metrics", Metrics, metrics::scrape),
    ]
}

fn console() -> impl Iterator<Item = Endpoint> {
    let files = console::FILES.iter().map(|it| get(it.path, Open, |edition| it.serve(edition)));
    files.chain([get(console::PAGE_PATH, Open, console::page)])
}

fn cluster() -> Vec<Endpoint> {
    vec![
        get(openapi::OPENAPI_PATH, Anyone, openapi::serve),
        get(cluster::CLUSTER_PATH, Cluster(Describe), cluster::describe),
        get(cluster::NODES_PATH, Cluster(Describe), cluster::nodes::list),
        get(cluster::NODE_PATH, Cluster(Describe), cluster::nodes::describe),
        get(quorum::QUORUM_PATH, Cluster(Describe), quorum::describe),
        post(quorum::VOTERS_PATH, Cluster(Alter), quorum::change_voters),
        get(drain::DRAIN_PATH, Cluster(Describe), drain::progress),
        post(drain::DRAIN_PATH, Cluster(Alter), drain::begin),
        delete(drain::DRAIN_PATH, Cluster(Alter), drain::cancel),
    ]
}

fn topics() -> Vec<Endpoint> {
    vec![
        get(topics::TOPICS_PATH, Filtered, topics::list),
        post(topics::TOPICS_PATH, ByHandler, topics::changes::create),
        get(topics::TOPIC_PATH, Topic(Describe), topics::partitions::describe),
        delete(topics::TOPIC_PATH, Topic(Delete), topics::changes::delete),
        get(topics::LANES_PATH, Topic(Describe), topics::partitions::lanes),
        post(topics::PARTITIONS_PATH, Topic(Alter), topics::changes::grow),
        get(records::RECORDS_PATH, Topic(Read), records::browse),
    ]
}

fn groups() -> Vec<Endpoint> {
    vec![
        get(groups::GROUPS_PATH, Filtered, groups::list),
        get(groups::GROUP_PATH, Group(Describe), groups::detail::describe),
        delete(groups::GROUP_PATH, Group(Delete), groups::delete),
        get(groups::HISTORY_PATH, Group(Describe), groups::detail::history),
        post(groups::RESET_PATH, Group(Read), groups::reset::reset),
    ]
}

fn settings() -> Vec<Endpoint> {
    vec![
        get(settings::CLUSTER_SETTINGS_PATH, Cluster(DescribeConfigs), settings::of_cluster),
        patch(settings::CLUSTER_SETTINGS_PATH, Cluster(AlterConfigs), settings::edit_cluster),
        get(settings::NODE_SETTINGS_PATH, Cluster(DescribeConfigs), settings::of_node),
        patch(settings::NODE_SETTINGS_PATH, Cluster(AlterConfigs), settings::edit_node),
        get(settings::TOPIC_SETTINGS_PATH, Topic(DescribeConfigs), settings::of_topic),
        patch(settings::TOPIC_SETTINGS_PATH, Topic(AlterConfigs), settings::edit_topic),
        get(settings::GROUP_SETTINGS_PATH, Group(DescribeConfigs), settings::of_group),
        patch(settings::GROUP_SETTINGS_PATH, Group(AlterConfigs), settings::edit_group),
    ]
}

fn balancer() -> Vec<Endpoint> {
    vec![
        get(hot::HOT_PATH, Filtered, hot::describe),
        get(balance::BALANCE_PATH, Cluster(Describe), balance::status::describe),
        get(balance::PLAN_PATH, Filtered, balance::plan),
        get(balance::HISTORY_PATH, Filtered, balance::history),
        post(balance::PAUSE_PATH, Cluster(AlterConfigs), balance::pause),
        post(balance::RESUME_PATH, Cluster(AlterConfigs), balance::resume),
    ]
}

fn routing() -> Vec<Endpoint> {
    vec![
        get(routes::ROUTES_PATH, Filtered, routes::list),
        post(routes::ROUTES_PATH, ByHandler, routes::create),
        get(routes::ROUTE_PATH, ByHandler, routes::describe),
        patch(routes::ROUTE_PATH, ByHandler, routes::edit),
        delete(routes::ROUTE_PATH, ByHandler, routes::delete),
        post(routes::PAUSE_PATH, ByHandler, routes::pause),
        post(routes::RESUME_PATH, ByHandler, routes::resume),
        post(routes::MOVE_GROUP_PATH, ByHandler, handover::move_group),
    ]
}

fn security() -> Vec<Endpoint> {
    vec![
        get(session::SESSION_PATH, Anyone, session::describe),
        post(session::SESSION_PATH, Anyone, session::begin),
        delete(session::SESSION_PATH, Anyone, session::end),
        get(users::USERS_PATH, Cluster(Describe), users::list),
        post(users::USERS_PATH, Cluster(Alter), users::create),
        put(users::PASSWORD_PATH, Cluster(Alter), users::set_password),
        delete(users::USER_PATH, Cluster(Alter), users::delete),
        get(acls::ACLS_PATH, Cluster(Describe), acls::list),
        post(acls::ACLS_PATH, Cluster(Alter), acls::add),
        post(acls::REMOVE_PATH, Cluster(Alter), acls::remove),
    ]
}

macro_rules! rows {
    ($($name:ident $method:ident),*) => {$(
        fn $name<T: 'static>(
            path: &'static str,
            access: Access,
            handler: impl Handler<T, Site>,
        ) -> Endpoint {
            let handler = on(MethodFilter::$method, handler);
            Endpoint { method: Method::$method, path, access, handler }
        }
    )*};
}

rows!(get GET, post POST, put PUT, patch PATCH, delete DELETE);
