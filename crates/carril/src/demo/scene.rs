//! The demo's clients: a producer that never waits, and consumers of limited speed.

use std::cell::RefCell;
use std::convert::Infallible;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use carril_client::{
    Client, Consumer, Error, Isolation, Options, Producer, Reading, Share, Start, Until,
};
use carril_metadata::Address;
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::shop::{ORDER_PARTITIONS, Shop};

/// A topic, and the group that reads it.
pub(super) struct Stream {
    pub topic: &'static str,
    pub partitions: i32,
    /// Records a second, without a rush.
    pub rate: u32,
    pub group: &'static str,
    pub members: usize,
}

pub(super) const ORDERS: Stream = Stream {
    topic: "orders",
    partitions: ORDER_PARTITIONS,
    rate: 400,
    group: "billing",
    members: 4,
};
pub(super) const VIEWS: Stream =
    Stream { topic: "page-views", partitions: 4, rate: 60, group: "analytics", members: 2 };
/// The records that a consumer handles in a second.
pub(super) const CAPACITY: u32 = 300;
/// What each customer of a rush adds. None is too much for a consumer, but all together are.
pub(super) const RUSH_RATES: [u32; 3] = [160, 100, 80];

const TICK: Duration = Duration::from_millis(200);
/// After a longer pause, such as a laptop's sleep, the rest is not made up for.
const MAX_ARREARS: Duration = Duration::from_secs(2);
/// Small, so that a consumer that is behind works on all its partitions in turn.
const FETCH_BYTES: i32 = 8 << 10;
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Scene {
    kafka: Address,
    shop: RefCell<Shop>,
    /// The customers who order at `RUSH_RATES`, if any do.
    rush: RefCell<Vec<String>>,
}

impl Scene {
    pub fn new(kafka: Address) -> Self {
        Self { kafka, shop: RefCell::new(Shop::new()), rush: RefCell::default() }
    }

    /// Ends only if a client fails.
    pub async fn play(&self) -> Result<Infallible, Error> {
        let members =
            [&ORDERS, &VIEWS].map(|it| (1..=it.members).map(move |n| self.consume(it, n)));
        let (never, _) =
            tokio::try_join!(self.produce(), try_join_all(members.into_iter().flatten()))?;
        Ok(never)
    }

    /// A customer of each of these partitions begins to order a lot. Returns their names.
    pub fn begin_rush(&self, partitions: &[i32]) -> Vec<String> {
        let mut shop = self.shop.borrow_mut();
        let customers = Vec::from_iter(partitions.iter().map(|it| shop.customer_in(*it)));
        self.rush.replace(customers.clone());
        customers
    }

    pub fn end_rush(&self) {
        self.rush.take();
    }

    async fn produce(&self) -> Result<Infallible, Error> {
        let client = self.connect("shop".into()).await?;
        let mut orders = Producer::open(&client, ORDERS.topic).await?;
        let mut views = Producer::open(&client, VIEWS.topic).await?;
        let mut clock = Clock::start();
        loop {
            sleep(TICK).await;
            self.make_up(clock.lap(), &mut orders, &mut views)?;
            orders.flush().await?;
            views.flush().await?;
        }
    }

    fn make_up(
        &self,
        span: Duration,
        orders: &mut Producer,
        views: &mut Producer,
    ) -> Result<(), Error> {
        let mut shop = self.shop.borrow_mut();
        for _ in 0..due(ORDERS.rate, span) {
            let customer = shop.any_customer();
            orders.push(shop.order(&customer))?;
        }
        for (customer, rate) in self.rush.borrow().iter().zip(RUSH_RATES) {
            (0..due(rate, span)).try_for_each(|_| orders.push(shop.order(customer)))?;
        }
        (0..due(VIEWS.rate, span)).try_for_each(|_| views.push(shop.page_view()))
    }

    /// Its work is to wait: it takes only as many records as it has had the time for.
    async fn consume(&self, stream: &Stream, number: usize) -> Result<Infallible, Error> {
        let client = self.connect(format!("{}-{number}", stream.group)).await?;
        let reading = Reading {
            share: Share::Group(stream.group.into()),
            start: Start::Earliest,
            until: Until::Stopped,
            isolation: Isolation::Committed,
            fetch_bytes: FETCH_BYTES,
        };
        let mut consumer = Consumer::open(&client, stream.topic, reading).await?;
        let mut clock = Clock::start();
        loop {
            sleep(TICK).await;
            let mut left = due(CAPACITY, clock.lap());
            while left > 0 && take(&mut consumer, &mut left).await? {}
        }
    }

    async fn connect(&self, client_id: String) -> Result<Client, Error> {
        let bootstrap = vec![self.kafka.clone()];
        Client::connect(Options {
            bootstrap,
            tls: None,
            login: None,
            client_id,
            patience: PATIENCE,
        })
        .await
    }
}

/// Handles up to `left` records. Returns whether there were any.
async fn take(consumer: &mut Consumer, left: &mut u32) -> Result<bool, Error> {
    let (before, mut has_more) = (*left, consumer.poll().await?.is_continue());
    while has_more && *left > 0 {
        has_more = consumer.read_batch(|_, _| {
            *left -= 1;
            if *left == 0 { Break(()) } else { Continue(()) }
        })?;
    }
    consumer.mark_done();
    consumer.take_gaps();
    Ok(*left < before)
}

/// Rounded up or down by chance, so that the rate holds on average.
fn due(rate: u32, span: Duration) -> u32 {
    (f64::from(rate) * span.as_secs_f64() + fastrand::f64()) as u32
}

struct Clock(Instant);

impl Clock {
    fn start() -> Self {
        Self(Instant::now())
    }

    fn lap(&mut self) -> Duration {
        std::mem::replace(self, Self::start()).0.elapsed().min(MAX_ARREARS)
    }
}
