//! The scenarios reach everything that is advertised, and no damaged copy of their requests harms.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Shutdown;

use kafka_protocol::messages::ApiVersionsRequest;

use crate::client::{Client, framed};
use crate::node::Node;
use crate::requests::Topic;
use crate::{cluster, configs, consumers, fetch, groups, records, topics, transactions};

const MUTANTS_PER_VERSION: usize = 20;

type Frames = BTreeMap<(i16, i16), Vec<Vec<u8>>>;

#[test]
fn every_advertised_version_is_served_and_survives_mutation() {
    let node = Node::start(&[("carril.max.partitions", "200")]);
    let client = &mut node.client();
    let frames = play_scenarios(client);
    assert_eq!(frames.keys().copied().collect::<BTreeSet<_>>(), advertised(client));

    let topic = Topic::create(client, "bystander", 1);
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut answered = 0;
    for originals in frames.values() {
        let mutants = (0..MUTANTS_PER_VERSION).map(|_| send(&node, mutant(originals, rng)));
        let mutants: Vec<_> = mutants.collect();
        answered +=
            mutants.into_iter().map(|mut each| each.rest()).filter(|rest| !rest.is_empty()).count();
    }
    assert!(answered > frames.len() && node.stats().faulted_connections > 0);
    assert_eq!(topic.append(client, 0, b"a"), 0);
    node.until(|stats| (stats.open_connections, stats.request_bytes) == (1, 0));
}

fn play_scenarios(client: &mut Client) -> Frames {
    let all = [cluster::SCENARIOS, configs::SCENARIOS, consumers::SCENARIOS, fetch::SCENARIOS];
    let all = all.into_iter().chain([groups::SCENARIOS, records::SCENARIOS, topics::SCENARIOS]);
    let all = all.chain([
        crate::acls::SCENARIOS,
        crate::users::SCENARIOS,
        crate::quotas::SCENARIOS,
        crate::sasl::SCENARIOS,
        transactions::SCENARIOS,
        transactions::reading::SCENARIOS,
        transactions::operating::SCENARIOS,
    ]);
    all.flatten().for_each(|scenario| scenario(client));
    let mut frames = Frames::new();
    for frame in &client.history {
        let field = |at: usize| i16::from_be_bytes([frame[at], frame[at + 1]]);
        frames.entry((field(4), field(6))).or_default().push(frame[4..].to_vec());
    }
    frames
}

/// Without the first three versions of Produce, which are advertised only for librdkafka's sake.
fn advertised(client: &mut Client) -> BTreeSet<(i16, i16)> {
    let apis = client.ask(&ApiVersionsRequest::default()).api_keys.into_iter();
    let all = apis.flat_map(|api| {
        (api.min_version..=api.max_version).map(move |version| (api.api_key, version))
    });
    all.filter(|api| *api >= (0, 3)).collect()
}

fn mutant(originals: &[Vec<u8>], rng: &mut fastrand::Rng) -> Vec<u8> {
    let mut body = rng.choice(originals).unwrap().clone();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(2..body.len());
        match rng.u8(..10) {
            0 => body.truncate(at + 1),
            1 => body.insert(at, rng.u8(..)),
            2 => body[at..].iter_mut().take(rng.usize(1..9)).for_each(|byte| *byte = 0xff),
            3..6 => body[at] = rng.choice([0, 1, 0x7f, 0x80]).unwrap(),
            _ => body[at] ^= 1 << rng.u8(..8),
        }
    }
    framed(&body)
}

fn send(node: &Node, frame: Vec<u8>) -> Client {
    let mut client = node.client();
    client.write(&frame);
    // It fails if the broker has closed the connection already.
    _ = client.stream.shutdown(Shutdown::Write);
    client
}
