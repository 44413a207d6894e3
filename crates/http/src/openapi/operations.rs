//! What each route takes and gives. A test holds this list and the table of routes together.

use axum::http::Method;
use schemars::JsonSchema;
use serde_json::{Map, Value};

use super::{OPENAPI_PATH, Schemas};
use crate::{Endpoint, acls, balance, cluster, groups, hot, quorum, records, routes};
use crate::{session, settings, topics, users};

pub(super) struct Operation {
    pub method: Method,
    pub path: &'static str,
    /// Generated clients name their functions after it, so it never changes.
    pub id: &'static str,
    pub summary: &'static str,
    pub query: Option<fn(&mut Schemas) -> Vec<Value>>,
    pub body: Option<fn(&mut Schemas) -> Value>,
    pub answer: fn(&mut Schemas) -> Value,
}

pub(super) fn operations() -> Vec<Operation> {
    let lists = [cluster(), settings(), topics(), groups(), balancer(), routing(), security()];
    lists.into_iter().flatten().collect()
}

fn cluster() -> Vec<Operation> {
    use cluster::*;
    use quorum::*;
    vec![
        get::<Map<String, Value>>(OPENAPI_PATH, "describe_api", "This document"),
        get::<Cluster>(CLUSTER_PATH, "describe_cluster", "Health, load and what needs attention"),
        get::<Nodes>(NODES_PATH, "list_nodes", "The nodes"),
        get::<Node>(NODE_PATH, "describe_node", "One node"),
        get::<Quorum>(QUORUM_PATH, "describe_quorum", "The metadata quorum"),
        post::<VoterEdit>(VOTERS_PATH, "change_voters", "Add or remove a voter")
            .body::<VoterEdit>(),
    ]
}

fn settings() -> Vec<Operation> {
    use settings::*;
    let edit =
        |path, id, summary| patch::<ChangedSettings>(path, id, summary).body::<SettingsEdit>();
    vec![
        get::<Settings>(CLUSTER_SETTINGS_PATH, "cluster_settings", "The settings for all nodes"),
        edit(CLUSTER_SETTINGS_PATH, "edit_cluster_settings", "Change settings for all nodes"),
        get::<Settings>(NODE_SETTINGS_PATH, "node_settings", "A node's settings"),
        edit(NODE_SETTINGS_PATH, "edit_node_settings", "Change a node's settings"),
        get::<Settings>(TOPIC_SETTINGS_PATH, "topic_settings", "A topic's settings"),
        edit(TOPIC_SETTINGS_PATH, "edit_topic_settings", "Change a topic's settings"),
        get::<Settings>(GROUP_SETTINGS_PATH, "group_settings", "A group's settings"),
        edit(GROUP_SETTINGS_PATH, "edit_group_settings", "Change a group's settings"),
    ]
}

fn topics() -> Vec<Operation> {
    use records::*;
    use topics::*;
    vec![
        get::<Topics>(TOPICS_PATH, "list_topics", "The topics").query::<TopicsQuery>(),
        post::<CreatedTopic>(TOPICS_PATH, "create_topic", "Create a topic").body::<NewTopic>(),
        get::<Topic>(TOPIC_PATH, "describe_topic", "One topic").query::<PartitionsQuery>(),
        self::delete::<DeletedTopic>(TOPIC_PATH, "delete_topic", "Delete a topic and its records"),
        get::<Lanes>(LANES_PATH, "topic_lanes", "Every partition of a topic, in brief"),
        post::<GrownTopic>(PARTITIONS_PATH, "add_partitions", "Add partitions to a topic")
            .body::<MorePartitions>(),
        get::<Records>(RECORDS_PATH, "read_records", "A page of records").query::<RecordsQuery>(),
    ]
}

fn groups() -> Vec<Operation> {
    use groups::*;
    vec![
        get::<Groups>(GROUPS_PATH, "list_groups", "The consumer groups").query::<GroupsQuery>(),
        get::<Group>(GROUP_PATH, "describe_group", "One group").query::<topics::PartitionsQuery>(),
        self::delete::<DeletedGroup>(
            GROUP_PATH,
            "delete_group",
            "Delete a group that has no members",
        ),
        get::<GroupHistory>(HISTORY_PATH, "group_history", "A group's recent lag and rebalances"),
        post::<ResetOffsets>(RESET_PATH, "reset_offsets", "Move an inactive group's offsets")
            .body::<OffsetReset>(),
    ]
}

fn balancer() -> Vec<Operation> {
    use balance::*;
    use hot::*;
    vec![
        get::<Hot>(HOT_PATH, "hot_spots", "The hottest partitions and keys").query::<HotQuery>(),
        get::<BalanceStatus>(BALANCE_PATH, "balance_status", "Where the balancer stands"),
        get::<Plan>(PLAN_PATH, "balance_plan", "What the balancer would do now"),
        get::<History>(HISTORY_PATH, "balance_history", "What it has done").query::<HistoryQuery>(),
        post::<Pause>(PAUSE_PATH, "pause_balancer", "Pause the balancer"),
        post::<Pause>(RESUME_PATH, "resume_balancer", "Resume the balancer"),
        get::<Drain>(DRAIN_PATH, "drain_progress", "What is left on a node"),
        post::<Drain>(DRAIN_PATH, "begin_drain", "Move everything off a node"),
        self::delete::<Drain>(DRAIN_PATH, "cancel_drain", "Call a drain off"),
    ]
}

fn routing() -> Vec<Operation> {
    use routes::*;
    vec![
        get::<Routes>(ROUTES_PATH, "list_routes", "The routes"),
        post::<Route>(ROUTES_PATH, "create_route", "Create a route").body::<NewRoute>(),
        get::<Route>(ROUTE_PATH, "describe_route", "One route"),
        patch::<Route>(ROUTE_PATH, "edit_route", "Change a route's hot rate").body::<RouteEdit>(),
        self::delete::<Deleted>(ROUTE_PATH, "delete_route", "Delete a route"),
        post::<Route>(PAUSE_PATH, "pause_route", "Pause a route"),
        post::<Route>(RESUME_PATH, "resume_route", "Resume a route").query::<ResumeQuery>(),
        post::<MovedGroup>(MOVE_GROUP_PATH, "move_group", "Move a group to a route's target")
            .body::<GroupMove>(),
    ]
}

fn security() -> Vec<Operation> {
    use acls::*;
    use session::*;
    use users::*;
    vec![
        get::<Whoami>(SESSION_PATH, "describe_session", "Who the caller is"),
        post::<NewSession>(SESSION_PATH, "begin_session", "Trade a password for a token"),
        self::delete::<EndedSession>(SESSION_PATH, "end_session", "End the token's session"),
        get::<Users>(USERS_PATH, "list_users", "The users"),
        post::<User>(USERS_PATH, "create_user", "Create a user").body::<NewUser>(),
        put::<User>(PASSWORD_PATH, "set_password", "Set a user's password").body::<NewPassword>(),
        self::delete::<DeletedUser>(USER_PATH, "delete_user", "Delete a user"),
        get::<Acls>(ACLS_PATH, "list_acls", "The ACLs").query::<AclQuery>(),
        post::<Acls>(ACLS_PATH, "add_acls", "Add ACLs").body::<Acls>(),
        post::<Acls>(REMOVE_PATH, "remove_acls", "Remove ACLs").body::<Acls>(),
    ]
}

impl Operation {
    pub fn is_for(&self, endpoint: &Endpoint) -> bool {
        self.method == endpoint.method && self.path == endpoint.path
    }

    fn query<T: JsonSchema>(self) -> Self {
        Self { query: Some(Schemas::query::<T>), ..self }
    }

    fn body<T: JsonSchema>(self) -> Self {
        Self { body: Some(Schemas::body::<T>), ..self }
    }
}

macro_rules! rows {
    ($($name:ident $method:ident),*) => {$(
        fn $name<Answer: JsonSchema>(
            path: &'static str,
            id: &'static str,
            summary: &'static str,
        ) -> Operation {
            let answer = Schemas::answer::<Answer>;
            Operation { method: Method::$method, path, id, summary, query: None, body: None, answer }
        }
    )*};
}

rows!(get GET, post POST, put PUT, patch PATCH, delete DELETE);
