//! Words the route command that would help a group with a key that none of its members can handle.

use std::sync::Arc;
use std::time::Duration;

use carril_balancer::consumers::HotKey;
use carril_metadata::settings::{Startup, TopicSettings};
use carril_metadata::{Image, Route, RouteMode, Topic, is_internal};
use serde::{Deserialize, Serialize};

use crate::Broker;
use crate::routes::{NewRoute, ReportRoutes, RoutesReported};

const PATIENCE: Duration = Duration::from_secs(1);
/// Each lane of a spread key takes this part of a member, which has other lanes too.
const LANE_SHARE: f64 = 0.25;
/// How much of a topic's name goes into the new ones, which have limits of their own.
const MAX_STEM: usize = 180;

/// A key that is too much for a group, and what to do. Peers exchange it in a positional encoding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RouteAdvice {
    pub group_id: String,
    pub topic: String,
    pub index: i32,
    /// In records a second: what the key brings, and the most that a member has handled.
    pub rate: f32,
    pub handled: f32,
    /// For a POSIX shell.
    pub command: String,
}

impl Broker {
    /// Of the whole cluster, as far as its nodes answer.
    pub async fn route_advice(self: &Arc<Self>) -> Vec<RouteAdvice> {
        let answers = self.ask_each(ReportRoutes::Advice, PATIENCE).await.into_values().flatten();
        let lists = answers.filter_map(|answer| match answer {
            RoutesReported::Advice(advice) => Some(advice),
            RoutesReported::Workers(_) => None,
        });
        lists.flatten().collect()
    }
}

impl RouteAdvice {
    /// `None` if the topic cannot be routed, or is spread already.
    pub(super) fn of(
        group_id: &str,
        key: &HotKey,
        startup: &Startup,
        image: &Image,
    ) -> Option<Self> {
        let topic = image.topic_named(&key.topic).filter(|it| is_spreadable(it, startup, image))?;
        let mut spreading = image.routes().filter(|route| route.mode == RouteMode::Spread);
        let command = match spreading.find(|route| route.source.id == topic.id) {
            Some(route) => format!("move-group {} {}", route.name, flag("group", group_id)),
            None => creation(key, image)?,
        };
        Some(Self {
            group_id: group_id.into(),
            topic: key.topic.clone(),
            index: key.index,
            rate: key.rate as f32,
            handled: key.handled as f32,
            command: format!("carril route {command}"),
        })
    }

    /// A sentence for the reason of a decision.
    pub(super) fn sentence(&self) -> String {
        let Self { topic, index, command, .. } = self;
        // By this spelling the HTTP port knows whom to keep a reason from.
        format!("The next step to spread the hot key of {topic}-{index} is `{command}`.")
    }
}

fn is_spreadable(topic: &Topic, startup: &Startup, image: &Image) -> bool {
    !is_internal(&topic.name)
        && !TopicSettings::resolve(startup, image, &topic.overrides).cleanup_policy.compact
        && image.route_into(topic.id).is_none_or(|route| route.mode != RouteMode::Spread)
}

fn creation(key: &HotKey, image: &Image) -> Option<String> {
    let is_free =
        |name: &String| image.route_named(name).is_none() && image.topic_named(name).is_none();
    let name = names(&key.topic).take(100).find(is_free)?;
    let hot_rate = round(key.handled * LANE_SHARE);
    let lanes = (2.0 * key.rate / hot_rate).ceil() as i64;
    let lanes = lanes.clamp(NewRoute::DEFAULT_PARTITIONS, Route::MAX_LANES.into());
    let from = flag("from", &key.topic);
    Some(format!(
        "create {name} {from} --to {name} --mode spread --partitions {lanes} --hot-rate {hot_rate}"
    ))
}

/// Each is fit for a route and for a topic, and needs no quotes.
fn names(topic: &str) -> impl Iterator<Item = String> {
    let stem = topic.trim_start_matches(|letter: char| !letter.is_ascii_alphanumeric());
    let stem: String = stem.chars().take(MAX_STEM).collect();
    let first = if stem.is_empty() { "spread".into() } else { format!("{stem}-spread") };
    std::iter::once(first.clone()).chain((2..).map(move |number| format!("{first}-{number}")))
}

/// To one significant digit, so that the command stays the same from one second to the next.
fn round(rate: f64) -> f64 {
    let unit = 10_f64.powi(rate.max(1.0).log10() as i32);
    (rate / unit).round().max(1.0) * unit
}

/// The value reaches the command as it is, even if it looks like a flag.
fn flag(name: &str, value: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    let joint = if value.starts_with('-') { '=' } else { ' ' };
    if !value.is_empty() && value.chars().all(is_plain) {
        return format!("--{name}{joint}{value}");
    }
    format!("--{name}{joint}'{}'", value.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use carril_metadata::{Record, Resource, RouteEnd, RouteStart};
    use carril_wire::TopicId;

    use super::*;
    use crate::peer::golden::check;

    #[test]
    fn advice_keeps_its_bytes() {
        let (group_id, topic, command) = ("g".into(), "t".into(), "c".into());
        let advice = RouteAdvice { group_id, topic, index: 1, rate: 2.0, handled: 1.0, command };
        check(ReportRoutes::Advice, "01");
        check(
            RoutesReported::Advice(vec![advice]),
            "01 01 01 67 01 74 02 00 00 00 40 00 00 80 3f 01 63",
        );
    }

    fn topic(image: &mut Image, name: &str) -> RouteEnd {
        let id = TopicId::random(&mut fastrand::Rng::with_seed(image.topics().count() as u64));
        image.apply(Record::TopicCreated(id, name.into()));
        RouteEnd { id, name: name.into() }
    }

    fn route(image: &mut Image, mode: RouteMode) {
        let (source, target) = (topic(image, "t"), topic(image, "t-spread"));
        let (name, start) = ("r".into(), RouteStart::Earliest);
        let route = Route { name, source, target, mode, start, lanes: 2, hot_rate: 1, pause: None };
        image.apply(Record::Route(route.into()));
    }

    fn command(image: &Image, topic: &str) -> Option<String> {
        let key = HotKey { topic: topic.into(), index: 0, rate: 900.0, handled: 400.0 };
        RouteAdvice::of("a b", &key, &Startup::default(), image).map(|advice| advice.command)
    }

    #[test]
    fn a_spread_route_is_not_advised_twice() {
        let mut image = Image::default();
        route(&mut image, RouteMode::Spread);
        assert_eq!(command(&image, "t").unwrap(), "carril route move-group r --group 'a b'");
        assert_eq!(command(&image, "t-spread"), None);
    }

    #[test]
    fn a_fanout_does_not_help_and_names_that_are_taken_are_avoided() {
        let mut image = Image::default();
        route(&mut image, RouteMode::Fanout);
        assert!(command(&image, "t").unwrap().contains("create t-spread-2 --from t "));
        assert!(command(&image, "t-spread").is_some());
    }

    #[test]
    fn a_compacted_topic_gets_no_advice() {
        let mut image = Image::default();
        let table = Resource::Topic(topic(&mut image, "t").id);
        image.apply(Record::Overrides(table, [("cleanup.policy".into(), "compact".into())].into()));
        assert_eq!(command(&image, "t"), None);
    }

    #[test]
    fn a_value_stays_one_word_of_text() {
        let flags = ["billing", "-x", "a'; $(b)", ""].map(|value| flag("group", value));
        assert_eq!(
            flags,
            ["--group billing", "--group=-x", r"--group 'a'\''; $(b)'", "--group ''"]
        );
    }

    #[test]
    fn the_hot_rate_is_a_round_quarter_of_what_a_member_handles() {
        let command = |topic: &str, rate, handled| {
            let key = HotKey { topic: topic.into(), index: 0, rate, handled };
            creation(&key, &Image::default()).unwrap()
        };
        assert_eq!(
            command("orders", 900.0, 391.0),
            "create orders-spread --from orders --to orders-spread --mode spread --partitions 64 \
             --hot-rate 100"
        );
        assert_eq!(
            command("-", 1e6, 0.5),
            "create spread --from=- --to spread --mode spread --partitions 1024 --hot-rate 1"
        );
    }

    #[test]
    fn the_sentence_names_its_partition_so_that_it_can_be_withheld() {
        let (group_id, topic, command) = ("g".into(), "orders".into(), "carril route".into());
        let advice = RouteAdvice { group_id, topic, index: 3, rate: 9.0, handled: 1.0, command };
        assert!(advice.sentence().split(' ').any(|word| word == "orders-3"));
    }
}
