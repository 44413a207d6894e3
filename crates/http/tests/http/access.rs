//! Every row of the table of routes, against each kind of caller that must not get through.

use carril_broker::ClientStats;
use carril_http::{Access, Endpoint, endpoints};
use serde_json::{Value, json};

use crate::node::{Node, Reply};
use crate::secured::{GROUP, ROUTE, SECURED, TOPIC, login, new_route};

/// A handler that reads its names from the body can refuse only one that is well formed.
fn sample_body(line: &str) -> Value {
    match line {
        "POST /api/v1/routes" => new_route("another", "another"),
        "PATCH /api/v1/routes/{name}" => json!({"hot_rate": 5}),
        "POST /api/v1/routes/{name}/move-group" => json!({"group": GROUP}),
        "POST /api/v1/topics" => json!({"topic": "another"}),
        _ => json!({}),
    }
}

async fn call(node: &Node, endpoint: &Endpoint, headers: &[&str]) -> Reply {
    let fill = |part| match part {
        "{topic}" => TOPIC,
        "{group}" => GROUP,
        "{name}" => ROUTE,
        _ if str::starts_with(part, '{') => "1",
        _ => part,
    };
    let path = endpoint.path.split('/').map(fill).collect::<Vec<_>>().join("/");
    let body = sample_body(&line(endpoint));
    node.request(&format!("{} {path}", endpoint.method), headers, &body).await
}

fn line(endpoint: &Endpoint) -> String {
    format!("{} {}", endpoint.method, endpoint.path)
}

fn guarded() -> impl Iterator<Item = Endpoint> {
    endpoints().into_iter().filter(|endpoint| endpoint.access != Access::Open)
}

#[test]
fn nothing_is_open_or_free_for_all_by_accident() {
    for endpoint in endpoints() {
        let is_fixed = !endpoint.path.starts_with("/api/") || endpoint.path.contains("openapi");
        let fits = match endpoint.access {
            Access::Open => endpoint.method == "GET" && is_fixed,
            Access::Metrics | Access::Filtered => endpoint.method == "GET",
            Access::Anyone => endpoint.method == "GET" || endpoint.path == "/api/v1/session",
            Access::Topic(_) => endpoint.path.contains("{topic}"),
            Access::Group(_) => endpoint.path.contains("{group}"),
            Access::Cluster(_) | Access::ByHandler => true,
        };
        assert!(fits, "{}", line(&endpoint));
    }
}

#[tokio::test]
async fn every_route_refuses_a_caller_who_has_not_logged_in() {
    let node = Node::secured(&[("allow.everyone.if.no.acl.found", "true")]).await;
    let stranger = login("mallory");
    for endpoint in guarded() {
        for header in
            ["Accept: */*", "Authorization: Bearer carril_x", "Authorization: Bearer a.b.c"]
        {
            let reply = call(&node, &endpoint, &[header]).await;
            assert_eq!(reply.error(), "401 unauthenticated", "{} {header}", line(&endpoint));
            assert!(reply.head.contains("www-authenticate: Basic"), "{}", reply.head);
        }
        assert_eq!(call(&node, &endpoint, &[&stranger]).await.status, 401, "{}", line(&endpoint));
    }
    assert_eq!(node.ask("HEAD /metrics HTTP/1.0\r\n\r\n").await.status, 401);
    for endpoint in endpoints().iter().filter(|endpoint| endpoint.access == Access::Open) {
        assert!(call(&node, endpoint, &[&stranger]).await.status < 400, "{}", line(endpoint));
    }
}

#[tokio::test]
async fn every_route_refuses_or_shows_nothing_to_a_user_without_rights() {
    let (node, alice) = (Node::secured(&[]).await, login("alice"));
    for endpoint in guarded() {
        let (denials, line) = (node.broker.stats().denials, line(&endpoint));
        let reply = call(&node, &endpoint, &[&alice]).await;
        if matches!(endpoint.access, Access::Filtered | Access::Anyone) {
            assert_eq!(reply.status, 200, "{line}: {}", reply.body);
            assert!(!reply.body.contains("hidden."), "{line}: {}", reply.body);
        } else {
            assert_eq!(reply.error(), "403 forbidden", "{line}: {}", reply.body);
            assert_eq!(node.broker.stats().denials, denials + 1, "{line}");
        }
    }
    for endpoint in guarded().filter(|endpoint| endpoint.method == "GET") {
        let status = call(&node, &endpoint, &[&login("admin")]).await.status;
        assert!(![401, 403, 500].contains(&status), "{}: {status}", line(&endpoint));
    }
}

#[tokio::test]
async fn a_node_that_is_behind_neither_grants_nor_denies_but_serves_its_own_admin() {
    let more = [
        ("controller.quorum.voters", "1@one.test:1,2@two.test:1"),
        ("listeners", "SASL_PLAINTEXT://localhost:1,PLAINTEXT://localhost:2"),
        ("allow.everyone.if.no.acl.found", "true"),
    ];
    let node = Node::start(&[&SECURED[..], &more].concat(), ClientStats::default()).await;
    for endpoint in guarded() {
        for header in ["Accept: */*", &login("alice")] {
            let reply = call(&node, &endpoint, &[header]).await;
            assert_eq!(reply.error(), "503 unavailable", "{} {header}", line(&endpoint));
        }
    }
    assert_eq!(node.request("GET /metrics", &[&login("admin")], &json!({})).await.status, 200);
}

#[tokio::test]
async fn every_route_refuses_a_page_of_another_site_even_with_no_authentication() {
    let node = Node::ready().await;
    let (own, rebound) = ("Host: localhost:1", "Host: rebound.test:1");
    for endpoint in endpoints() {
        for (headers, error) in [
            ([own, "Origin: http://other.test"], "403 foreign_origin"),
            ([own, "Origin: http://localhost:2"], "403 foreign_origin"),
            ([own, "Sec-Fetch-Site: cross-site"], "403 foreign_origin"),
            ([own, "Sec-Fetch-Site: same-site"], "403 foreign_origin"),
            ([rebound, "Sec-Fetch-Site: same-origin"], "403 foreign_host"),
            ([rebound, "Accept-Language: *"], "403 foreign_host"),
            ([rebound, "Accept-Language:"], "403 foreign_host"),
            ([rebound, "User-Agent: Mozilla/5.0 Gecko/20100101"], "403 foreign_host"),
        ] {
            let reply = call(&node, &endpoint, &headers).await;
            assert_eq!(reply.error(), error, "{} {headers:?}", line(&endpoint));
        }
    }
}
