//! The states of a connection that has to log in, and the limits on one that has not.

use std::net::Shutdown;
use std::time::{Duration, Instant};

use carril_wire::ErrorCode::{
    IllegalSaslState, SaslAuthenticationFailed, UnsupportedSaslMechanism,
};
use kafka_protocol::messages::*;

use crate::client::{Client, error, framed, handshake, plain, versions};
use crate::node::{Node, eventually};
use crate::requests::{Topic, batch, metadata, only};

crate::scenarios![a_listener_without_sasl_answers_that_it_is_out_of_turn];

const SETTINGS: &[(&str, &str)] = &[
    ("carril.admin.user", "admin"),
    ("carril.admin.password", "secret"),
    ("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256"),
    ("connection.failed.authentication.delay.ms", "0"),
    ("carril.authentication.timeout.ms", "600000"),
];

fn a_listener_without_sasl_answers_that_it_is_out_of_turn(client: &mut Client) {
    for version in versions::<SaslHandshakeRequest>() {
        let reply = client.call(version, &handshake("PLAIN"));
        assert_eq!((error(reply.error_code), reply.mechanisms), (Some(IllegalSaslState), vec![]));
    }
    for version in versions::<SaslAuthenticateRequest>() {
        assert_eq!(error(client.call(version, &admin()).error_code), Some(IllegalSaslState));
    }
}

#[test]
fn a_login_at_any_version_opens_a_session_that_cannot_be_begun_again() {
    let node = secured(&[]);
    for version in versions::<SaslAuthenticateRequest>() {
        let client = &mut node.client();
        assert_eq!(client.ask(&ApiVersionsRequest::default()).error_code, 0);
        let enabled = client.ask(&handshake("PLAIN")).mechanisms;
        assert!(enabled.iter().map(|name| name.as_str()).eq(["PLAIN", "SCRAM-SHA-256"]));
        let reply = client.call(version, &admin());
        assert_eq!((reply.error_code, reply.session_lifetime_ms), (0, 0));
        assert_eq!(error(client.ask(&handshake("PLAIN")).error_code), Some(IllegalSaslState));
        assert_eq!(error(client.call(version, &admin()).error_code), Some(IllegalSaslState));
        Topic::create(client, &format!("t{version}"), 1);
    }
    assert_eq!(outcomes(&node), [("succeeded", 3)]);
}

#[test]
fn after_the_first_handshake_version_messages_travel_bare() {
    let node = secured(&[("carril.admin.user", "a"), ("carril.admin.password", "b")]);
    let bare = |message: &[u8]| {
        let mut client = node.client();
        assert_eq!(client.call(0, &handshake("PLAIN")).error_code, 0);
        client.write(&framed(message));
        client
    };
    let client = &mut bare(b"\0a\0b");
    assert_eq!(client.receive_frame(), "");
    Topic::create(client, "t", 1);
    assert_eq!((bare(b"\0a\0c").rest(), bare(b"").rest()), (vec![], vec![]));

    let client = &mut node.client();
    let frames = [client.frame(0, &handshake("PLAIN")), framed(b"\0a\0b"), framed(b"x")];
    client.write(&frames.concat());
    client.receive::<SaslHandshakeRequest>(0);
    assert_eq!(client.rest(), framed(b""), "a request needs a header again");
}

#[test]
fn a_failure_is_answered_after_the_delay_and_closes_the_connection() {
    let node = secured(&[("connection.failed.authentication.delay.ms", "50")]);
    for version in versions::<SaslAuthenticateRequest>() {
        let replies = [plain("admin", "wrong"), plain("nobody", "secret")].map(|request| {
            let (mut client, start) = (chosen(&node), Instant::now());
            let reply = client.call(version, &request);
            assert!(start.elapsed() >= Duration::from_millis(50));
            assert_eq!(client.rest(), b"");
            reply
        });
        assert_eq!(error(replies[0].error_code), Some(SaslAuthenticationFailed));
        assert_eq!(replies[0], replies[1]);
    }
    for version in versions::<SaslHandshakeRequest>() {
        for mechanism in ["GSSAPI", "SCRAM-SHA-512", "plain", ""] {
            let client = &mut node.client();
            let reply = client.call(version, &handshake(mechanism));
            assert_eq!(error(reply.error_code), Some(UnsupportedSaslMechanism));
            assert_eq!((reply.mechanisms.len(), client.rest()), (2, vec![]));
        }
    }
    assert_eq!(outcomes(&node), [("refused", 14)]);
}

#[test]
fn a_step_out_of_turn_ends_the_login() {
    let node = secured(&[]);
    let (early, again) = (&mut node.client(), &mut chosen(&node));
    assert_eq!(error(early.ask(&admin()).error_code), Some(IllegalSaslState));
    let reply = again.ask(&handshake("PLAIN"));
    assert_eq!((error(reply.error_code), reply.mechanisms), (Some(IllegalSaslState), vec![]));
    assert_eq!((early.rest(), again.rest()), (vec![], vec![]));
}

#[test]
fn no_other_api_is_even_decoded_before_the_login_ends() {
    let node = secured(&[]);
    let keys = node.client().ask(&ApiVersionsRequest::default()).api_keys;
    let closed: Vec<_> = keys.iter().filter(|api| ![17, 18, 36].contains(&api.api_key)).collect();
    for api in &closed {
        for mut client in [node.client(), chosen(&node)] {
            let head = [api.api_key.to_be_bytes(), api.max_version.to_be_bytes()].concat();
            client.write(&framed(&[&head[..], &[0; 6]].concat()));
            assert_eq!(client.rest(), b"");
        }
    }
    assert_eq!(outcomes(&node), [("out_of_turn", 2 * closed.len() as u64)]);
}

#[test]
fn a_pipelined_request_takes_effect_only_behind_a_login_that_succeeds() {
    let node = secured(&[]);
    let owner = &mut logged_in(&node);
    let topic = Topic::create(owner, "t", 1);
    let pipelined = |mechanism, login: &SaslAuthenticateRequest, size| {
        let (mut client, produce) = (node.client(), topic.produce(0, batch(&vec![7; size])));
        let frames = [
            client.frame(1, &handshake(mechanism)),
            client.frame(2, login),
            client.frame(9, &produce),
        ];
        client.write(&frames.concat());
        client.receive::<SaslHandshakeRequest>(1);
        let code = client.receive::<SaslAuthenticateRequest>(2).error_code;
        (client, error(code))
    };
    let (mut failed, code) = pipelined("PLAIN", &plain("admin", "wrong"), 1);
    assert_eq!((code, failed.rest()), (Some(SaslAuthenticationFailed), vec![]));
    let (mut unfinished, code) = pipelined("SCRAM-SHA-256", &scram_opening(), 1);
    assert_eq!((code, unfinished.rest()), (None, vec![]));
    let (mut admitted, _) = pipelined("PLAIN", &admin(), 200_000);
    let appended = only(admitted.receive::<ProduceRequest>(9));
    assert_eq!((appended.error_code, appended.base_offset), (0, 0));
    assert_eq!(topic.end(owner, 0), 1);
}

#[test]
fn a_session_is_renewed_at_any_time_but_not_used_after_its_end() {
    let node = secured(&[("connections.max.reauth.ms", "300")]);
    let (mut renewing, mut lapsing) = (logged_in(&node), chosen(&node));
    assert_eq!(lapsing.call(1, &admin()).session_lifetime_ms, 300);
    std::thread::sleep(Duration::from_millis(300));
    lapsing.send(9, &metadata(&[]));
    assert_eq!(lapsing.rest(), b"");

    let frames = [
        renewing.frame(1, &handshake("PLAIN")),
        renewing.frame(2, &admin()),
        renewing.frame(9, &metadata(&[])),
    ];
    renewing.write(&frames.concat());
    assert_eq!(renewing.receive::<SaslHandshakeRequest>(1).error_code, 0);
    assert_eq!(renewing.receive::<SaslAuthenticateRequest>(2).session_lifetime_ms, 300);
    assert_eq!(renewing.receive::<MetadataRequest>(9).brokers.len(), 1);
    assert_eq!(outcomes(&node), [("succeeded", 2), ("renewed", 1), ("expired", 1)]);
}

#[test]
fn a_renewal_is_held_to_the_rules_of_a_login_and_to_its_mechanism() {
    let node = secured(&[("connections.max.reauth.ms", "600000")]);
    let renewing = |mechanism| {
        let mut client = logged_in(&node);
        assert_eq!(client.ask(&handshake(mechanism)).error_code, 0);
        client
    };
    for (mechanism, login) in [("PLAIN", plain("admin", "no")), ("SCRAM-SHA-256", scram_opening())]
    {
        let client = &mut renewing(mechanism);
        assert_eq!(error(client.ask(&login).error_code), Some(SaslAuthenticationFailed));
        assert_eq!(client.rest(), b"");
    }
    let client = &mut renewing("PLAIN");
    client.send(9, &metadata(&[]));
    assert_eq!(client.rest(), b"");
}

#[test]
fn neither_silence_nor_chatter_outlasts_the_deadline() {
    let node = secured(&[("carril.authentication.timeout.ms", "100")]);
    let (mut silent, mut chatty) = (node.client(), node.client());
    let frame = chatty.frame(3, &ApiVersionsRequest::default());
    eventually(|| std::io::Write::write_all(&mut chatty.stream, &frame).is_err());
    assert_eq!(silent.rest(), b"");
    assert_eq!(outcomes(&node), [("timed_out", 2)]);
}

#[test]
fn a_stranger_gets_small_frames_and_none_of_the_request_memory() {
    let node = secured(&[("sasl.server.max.receive.size", "50000")]);
    let large = &mut node.client();
    large.write(&50_001_i32.to_be_bytes());
    assert_eq!(large.rest(), b"");

    let request = plain("admin", &"x".repeat(45_000));
    let mut strangers = [(); 20].map(|()| chosen(&node));
    let frame = strangers[0].frame(2, &request);
    strangers.iter_mut().for_each(|client| client.write(&frame[..40_000]));
    for client in &mut strangers {
        assert_eq!(node.stats().request_bytes, 0);
        client.write(&frame[40_000..]);
        let reply = client.receive::<SaslAuthenticateRequest>(2);
        assert_eq!(error(reply.error_code), Some(SaslAuthenticationFailed));
    }

    let fields = (0..5000).map(|tag| (tag, Default::default())).collect();
    let intricate = &mut node.client();
    intricate.send(3, &ApiVersionsRequest::default().with_unknown_tagged_fields(fields));
    assert_eq!(intricate.rest(), b"");
}

#[test]
fn at_the_limit_strangers_make_room_and_those_who_logged_in_do_not() {
    let node = secured(&[("max.connections", "3")]);
    let (mut first, mut strangers) = (logged_in(&node), [chosen(&node), chosen(&node)]);
    let later = strangers.each_mut().map(|oldest| {
        let client = logged_in(&node);
        assert_eq!(oldest.rest(), b"");
        client
    });
    assert_eq!(node.client().rest(), b"");
    Topic::create(&mut first, "t", 1);
    let stats = node.stats();
    assert_eq!((stats.displaced_connections, stats.refused_connections), (2, 1));
    assert_eq!(stats.open_connections, 1 + later.len());
}

#[test]
fn a_node_that_is_behind_closes_the_connection_without_a_verdict() {
    let own = [
        ("listeners", "SASL_PLAINTEXT://127.0.0.1:0"),
        ("controller.quorum.voters", "1@127.0.0.1:1,2@127.0.0.1:2,3@127.0.0.1:3"),
    ];
    let node = Node::unready(&[SETTINGS, &own].concat(), None);
    let client = &mut chosen(&node);
    client.send(2, &plain("alice", "any"));
    assert_eq!((client.rest(), outcomes(&node)), (vec![], vec![("unavailable", 1)]));
}

#[test]
fn no_damaged_login_harms_the_node() {
    let (node, rng) = (secured(&[]), &mut fastrand::Rng::with_seed(1));
    for round in 0..200 {
        let client = &mut node.client();
        let (mechanism, login) =
            if round % 2 == 0 { ("PLAIN", admin()) } else { ("SCRAM-SHA-256", scram_opening()) };
        let mut bytes = match rng.bool() {
            true => [client.frame(0, &handshake(mechanism)), framed(&login.auth_bytes)].concat(),
            false => [client.frame(1, &handshake(mechanism)), client.frame(2, &login)].concat(),
        };
        let at = rng.usize(..bytes.len());
        bytes[at] = rng.choice([0, 1, 0x80, 0xff, bytes[at] ^ 1]).unwrap();
        client.write(&bytes);
        _ = client.stream.shutdown(Shutdown::Write);
        client.rest();
    }
    node.until(|stats| stats.open_connections == 0 && stats.faulted_connections > 100);
    Topic::create(&mut logged_in(&node), "t", 1);
}

fn secured(settings: &[(&str, &str)]) -> Node {
    Node::with_listeners(&["OUTER=SASL_PLAINTEXT"], &[SETTINGS, settings].concat())
}

/// A client that has chosen PLAIN.
fn chosen(node: &Node) -> Client {
    let mut client = node.client();
    assert_eq!(client.ask(&handshake("PLAIN")).error_code, 0);
    client
}

fn logged_in(node: &Node) -> Client {
    node.client().log_in("admin", "secret")
}

fn admin() -> SaslAuthenticateRequest {
    plain("admin", "secret")
}

fn scram_opening() -> SaslAuthenticateRequest {
    SaslAuthenticateRequest::default().with_auth_bytes("n,,n=admin,r=nonce".into())
}

fn outcomes(node: &Node) -> Vec<(&'static str, u64)> {
    let all = node.stats().listeners.remove(0).authentications;
    all.into_iter().filter(|(_, count)| *count > 0).collect()
}
