//! Starts each rush, and tells what the node's JSON API shows of it.

use std::cmp::Reverse;
use std::convert::Infallible;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use carril_http::balance::{Decision, HISTORY_PATH, History, HistoryQuery};
use carril_http::groups::{GROUPS_PATH, Group, GroupMember};
use carril_http::topics::{CreatedTopic, NewTopic, TOPICS_PATH};
use carril_http::{HOT_PATH, Hot, HotQuery};
use hyper::Request;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use super::scene::{CAPACITY, ORDERS, RUSH_RATES, Scene, Stream, VIEWS};
use super::{HTTP_PORT, KAFKA_PORT};
use crate::exit::Failure;
use crate::printing::{Escaped, show, warn};
use crate::remote::Client;
use crate::remote::units::count;
use crate::serve::Addresses;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A rush that nothing relieves, as when the balancer is paused, ends all the same.
const LONGEST_JAM: Duration = Duration::from_secs(120);
/// What waits between two commits of a consumer that keeps up is well below this.
const CLEAR_SECONDS: f32 = 2.0;

/// The balancer's timings, and the story's.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    pub min_lag: Duration,
    pub cooldown: Duration,
    /// Before each rush.
    calm: Duration,
    /// How long a rush goes on once its jam has cleared.
    encore: Duration,
    /// How long a record must have waited for the story to call it a jam.
    jam_seconds: f32,
}

impl Pace {
    /// Only the cool-down differs from a node's defaults.
    pub const USUAL: Self = Self {
        min_lag: Duration::from_secs(2),
        cooldown: Duration::from_secs(30),
        calm: Duration::from_secs(15),
        encore: Duration::from_secs(30),
        jam_seconds: 3.0,
    };
    pub const FAST: Self = Self {
        min_lag: Duration::from_millis(500),
        cooldown: Duration::from_secs(8),
        calm: Duration::from_secs(3),
        encore: Duration::from_secs(6),
        jam_seconds: 1.5,
    };
}

struct Story {
    node: Arc<Client>,
    scene: Scene,
    pace: Pace,
    began: Instant,
}

/// Never ends. A visitor who deletes a topic in the console still has the node to play with.
pub(super) async fn tell(addresses: Addresses, folder: &Path, pace: Pace) {
    let (node, scene) =
        (Client::local(addresses.http.clone()), Scene::new(addresses.kafka.clone()));
    let story = Story { node: Arc::new(node), scene, pace, began: Instant::now() };
    let Err(Failure { message, .. }) = story.run(welcome(&addresses, folder)).await;
    warn(format_args!("the demo's traffic has ended, and its node runs until Ctrl-C: {message}"));
    std::future::pending().await
}

fn welcome(Addresses { kafka, http }: &Addresses, folder: &Path) -> String {
    let ask = if http.port == HTTP_PORT { String::new() } else { format!(" --http {http}") };
    let read =
        if kafka.port == KAFKA_PORT { String::new() } else { format!(" --bootstrap {kafka}") };
    format!(
        "Carril is running a demo. Ctrl-C ends it.

  Console  http://{http}/
  Kafka    {kafka}
  Data     {}, until the demo ends

  In another terminal, try
    carril hot{ask}
    carril group describe {}{ask}
    carril consume {} --last 1 --long{read}
",
        Escaped(folder.display()),
        ORDERS.group,
        ORDERS.topic,
    )
}

impl Story {
    async fn run(&self, welcome: String) -> Result<Infallible, Failure> {
        for Stream { topic, partitions, .. } in [ORDERS, VIEWS] {
            let (topic, partitions, settings) =
                (topic.into(), Some(partitions), Default::default());
            let new =
                NewTopic { topic, partitions, replication_factor: None, settings, dry_run: false };
            self.call::<CreatedTopic>(self.node.post(TOPICS_PATH, new)).await?;
        }
        show(welcome);
        tokio::select! {
            failed = self.scene.play() => failed.map_err(Failure::plain),
            failed = self.narrate() => failed,
        }
    }

    async fn narrate(&self) -> Result<Infallible, Failure> {
        let Stream { topic, partitions, rate, group, members } = ORDERS;
        self.say(format!(
            "{rate} records/s go to the {partitions} partitions of {topic}, keyed by customer."
        ));
        self.add(format!(
            "The {members} consumers of group {group} handle up to {CAPACITY} records/s each."
        ));
        let mut last_victim = String::new();
        loop {
            sleep(self.pace.calm).await;
            let Some((victim, partitions)) = choose(&self.group().await?, &last_victim) else {
                continue;
            };
            let told = self.decisions().await?.last().and_then(|decision| decision.id);
            let (customers, more) =
                (self.scene.begin_rush(&partitions), RUSH_RATES.iter().sum::<u32>());
            self.say(format!("A rush: {} add {more} records/s.", customers.join(", ")));
            self.add(format!("Their partitions all belong to {victim}."));
            self.follow_jam(&victim, told).await?;
            self.scene.end_rush();
            self.say("The rush is over. The next one will hit elsewhere.\n");
            last_victim = victim;
        }
    }

    /// `told` is the latest decision from before the rush.
    async fn follow_jam(&self, victim: &str, mut told: Option<u64>) -> Result<(), Failure> {
        let (began, mut has_formed, mut has_moved) = (Instant::now(), false, false);
        while began.elapsed() < LONGEST_JAM {
            sleep(LOOK_EVERY).await;
            let (mut news, group) = (self.decisions().await?, self.group().await?);
            news.retain(|decision| decision.id > told);
            let is_jammed = |it: &&GroupMember| {
                it.lag_seconds >= Some(self.pace.jam_seconds) || !news.is_empty()
            };
            if !has_formed && let Some(member) = named(&group, victim).filter(is_jammed) {
                has_formed = true;
                self.tell_jam(member).await?;
            }
            for decision in &news {
                (told, has_moved) = (decision.id, has_moved || decision.verdict == "move");
                self.tell_decision(decision, &group);
            }
            if has_moved && news.is_empty() && is_clear(&group) {
                self.tell_relief(&group, began.elapsed());
                sleep(self.pace.encore).await;
                break;
            }
        }
        Ok(())
    }

    async fn tell_jam(&self, member: &GroupMember) -> Result<(), Failure> {
        let GroupMember { client_id, arrivals_per_s, lag_records, .. } = member;
        let lag = lag_records.unwrap_or_default();
        self.say(format!(
            "A jam: {client_id} gets {arrivals_per_s:.0} records/s and is {lag} records behind."
        ));
        let query = HotQuery { topic: Some(ORDERS.topic.into()), limit: Some(1) };
        for hot in self.call::<Hot>(self.node.query(HOT_PATH, query)).await?.keys {
            let (percent, partition) = (hot.writes.share * 100.0, hot.writes.partition);
            self.add(format!(
                "The hottest key is {}, with {percent:.0}%, in partition {partition}.",
                hot.key
            ));
        }
        Ok(())
    }

    fn tell_decision(&self, decision: &Decision, group: &Group) {
        if decision.verdict != "move" {
            return self.say(format!("Carril moves nothing: {}", decision.reason));
        }
        let name = |id: &String| {
            let member = group.members.iter().find(|member| member.member_id == *id);
            member.map_or(id, |member| &member.client_id).clone()
        };
        self.say(format!("Carril moves {}:", count(decision.moves.len(), "partition")));
        for it in &decision.moves {
            self.add(format!(
                "  {}-{} from {} to {}",
                it.topic,
                it.partition,
                name(&it.from),
                name(&it.to)
            ));
        }
    }

    fn tell_relief(&self, group: &Group, took: Duration) {
        let busiest = group.members.iter().map(|it| it.arrivals_per_s).fold(0.0, f32::max);
        self.say(format!("The jam has cleared, {} s into the rush.", took.as_secs()));
        self.add(format!(
            "The traffic is the same, and no consumer gets over {busiest:.0} records/s."
        ));
    }

    fn say(&self, text: impl Display) {
        let (seconds, text) = (self.began.elapsed().as_secs(), text.to_string());
        let gap = if text.ends_with('\n') { "\n" } else { "" };
        show(format_args!(
            "{:>3}:{:02}  {}{gap}",
            seconds / 60,
            seconds % 60,
            Escaped(text.trim_end())
        ));
    }

    fn add(&self, text: impl Display) {
        show(format_args!("{:8}{}", "", Escaped(text)));
    }

    async fn group(&self) -> Result<Group, Failure> {
        self.call(self.node.get(&format!("{GROUPS_PATH}/{}", ORDERS.group))).await
    }

    /// The latest few, the oldest first.
    async fn decisions(&self) -> Result<Vec<Decision>, Failure> {
        let query = HistoryQuery { limit: Some(3), group: Some(ORDERS.group.into()) };
        Ok(self.call::<History>(self.node.query(HISTORY_PATH, query)).await?.decisions)
    }

    /// Asks again while the node is merely not ready to say, as before the group has formed.
    async fn call<T: DeserializeOwned + Send + 'static>(
        &self,
        request: Request<String>,
    ) -> Result<T, Failure> {
        let began = Instant::now();
        loop {
            let (node, request) = (self.node.clone(), request.clone());
            let answer = tokio::task::spawn_blocking(move || node.call(request)).await;
            match answer.map_err(Failure::plain)? {
                Err(_) if began.elapsed() < LONGEST_JAM => sleep(LOOK_EVERY).await,
                answer => return Ok(answer?),
            }
        }
    }
}

/// Another consumer than last time if one has enough partitions, and some of those.
fn choose(group: &Group, last_victim: &str) -> Option<(String, Vec<i32>)> {
    let is_fit = |it: &&GroupMember| it.partitions >= RUSH_RATES.len();
    let fit = group.members.iter().filter(is_fit).filter(|_| is_clear(group));
    let victim = fit.min_by_key(|it| (it.client_id == last_victim, Reverse(it.partitions)))?;
    let owned =
        group.partitions.iter().filter(|it| it.member_id.as_ref() == Some(&victim.member_id));
    let mut partitions = Vec::from_iter(owned.map(|it| it.partition));
    fastrand::shuffle(&mut partitions);
    partitions.truncate(RUSH_RATES.len());
    Some((victim.client_id.clone(), partitions))
}

fn named<'a>(group: &'a Group, client_id: &str) -> Option<&'a GroupMember> {
    group.members.iter().find(|member| member.client_id == client_id)
}

fn is_clear(group: &Group) -> bool {
    let is_short = group.summary.lag_seconds.is_some_and(|seconds| seconds < CLEAR_SECONDS);
    is_short && group.partitions.iter().all(|partition| partition.member_id.is_some())
}
