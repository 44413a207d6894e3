//! A node that enforces ACLs, with something of each kind to hide.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use carril_broker::ClientStats;
use carril_controller::Note;
use carril_http::acls::ACLS_PATH;
use carril_http::routes::ROUTES_PATH;
use carril_http::users::USERS_PATH;
use carril_metadata::{Decision, Effect, Move, MoveKind, Subject, Verdict};
use carril_wire::Timestamp;
use serde_json::{Value, json};

use crate::node::{Node, PATIENCE, Reply};

pub const TOPIC: &str = "hidden.topic";
pub const TARGET: &str = "hidden.target";
pub const GROUP: &str = "hidden.group";
pub const ROUTE: &str = "hidden.route";
/// Every user's.
const PASSWORD: &str = "sesame";

pub const SECURED: [(&str, &str); 4] = [
    ("listeners", "SASL_PLAINTEXT://localhost:1"),
    ("carril.admin.user", "admin"),
    ("carril.admin.password", PASSWORD),
    ("connection.failed.authentication.delay.ms", "0"),
];

pub fn login(user: &str) -> String {
    format!("Authorization: Basic {}", STANDARD.encode(format!("{user}:{PASSWORD}")))
}

impl Node {
    /// `alice` can log in, and has no ACL.
    pub async fn secured(settings: &[(&str, &str)]) -> Self {
        let node = Self::start(&[&SECURED, settings].concat(), ClientStats::default()).await;
        node.broker.ready().await;
        node.create_topic(TOPIC, 1).await;
        node.commit(GROUP, TOPIC, [(0, 0)].into_iter()).await;
        node.administer(USERS_PATH, json!({"name": "alice", "password": PASSWORD})).await;
        node.administer(ROUTES_PATH, new_route(ROUTE, TARGET)).await;
        for subject in [Subject::Nodes, Subject::Group(GROUP.into())] {
            node.broker.admin(Note(Box::new(decision(subject))), PATIENCE).await.unwrap();
        }
        node
    }

    /// Allows `alice` something, as in `read topic orders`.
    pub async fn grant(&self, right: &str) {
        let [operation, kind, name] = right.split(' ').collect::<Vec<_>>().try_into().unwrap();
        let acl = json!({
            "principal": "User:alice", "operation": operation, "resource_type": kind, "name": name,
        });
        self.administer(ACLS_PATH, json!({ "acls": [acl] })).await;
    }

    /// `line` is a method and a path.
    pub async fn request(&self, line: &str, headers: &[&str], body: &Value) -> Reply {
        let (body, headers) = (body.to_string(), headers.iter().map(|it| format!("{it}\r\n")));
        let (length, headers) = (body.len(), headers.collect::<String>());
        let head = format!("{headers}Content-Type: application/json\r\nContent-Length: {length}");
        self.ask(&format!("{line} HTTP/1.0\r\n{head}\r\n\r\n{body}")).await
    }

    async fn administer(&self, path: &str, body: Value) {
        let reply = self.request(&format!("POST {path}"), &[&login("admin")], &body).await;
        assert_eq!(reply.status, 200, "{}", reply.body);
    }
}

pub fn new_route(name: &str, target: &str) -> Value {
    json!({"name": name, "source": TOPIC, "target": target, "mode": "spread", "partitions": 2})
}

fn decision(subject: Subject) -> Decision {
    let (topic, [from, to, reason]) = (TOPIC.into(), ["a", "b", "It is busy."].map(String::from));
    Decision {
        at: Timestamp(1000),
        subject,
        verdict: Verdict::Advise,
        cause: "hot_key".into(),
        reason: format!("A single key brings 9 records/s to {TOPIC}-0, which is too many."),
        moves: vec![Move { kind: MoveKind::Consumer, topic, partition: 0, from, to, reason }],
        unlisted_moves: 0,
        effect: Effect { measure: "lag".into(), before: 2.0.into(), predicted: 1.0.into() },
        measured: None,
    }
}
