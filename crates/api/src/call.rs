//! What a handler is given and what it gives back, and the steps around every handler.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;

use bytes::Bytes;
use carril_broker::{Broker, View};
use carril_wire::{Guarded, Inspected, Malformed, Outgoing, Refusal, RequestHead, Unencodable};
use futures_util::future::{BoxFuture, FutureExt};
use kafka_protocol::protocol::{HeaderVersion, StrBytes};
use parking_lot::Mutex;

use crate::apis::Sessions;
use crate::door::Shared;
use crate::fault::Fault;
use crate::memory::{Account, Charge, SMALL_BYTES};
use crate::stats::Meter;

/// A request that this broker serves.
pub(crate) trait Handler: Guarded<Response: Send> + Send + 'static {
    /// Kafka's name for the API.
    const NAME: &'static str;

    /// Makes the request take effect. The connection's next request starts only afterwards.
    fn serve(self, call: Call) -> impl Future<Output = Answer<Self>> + Send;

    /// Every error code field of a response, for the metrics.
    fn codes(response: &Self::Response) -> impl Iterator<Item = i16>;

    /// The fields of a response that are sent from where they lie.
    fn payloads(_: &Self::Response) -> Vec<Bytes> {
        Vec::new()
    }

    /// The answer, in the layout of version 0, to a version that is not supported.
    fn unsupported() -> Option<Self::Response> {
        None
    }
}

/// How a request that has taken effect is answered.
pub(crate) enum Answer<R: Handler> {
    Now(R::Response),
    /// It is first polled once all earlier requests are answered.
    Later(BoxFuture<'static, R::Response>),
    /// The client expects no reply, so it can learn of a failure only by losing its connection.
    Never(Result<(), Refusal>),
}

/// The circumstances of one request.
pub(crate) struct Call {
    pub client: Arc<Client>,
    pub client_id: StrBytes,
    pub version: i16,
}

/// What a connection's requests have in common.
pub(crate) struct Client {
    pub shared: Arc<Shared>,
    pub peer: SocketAddr,
    pub account: Arc<Account>,
    pub sessions: Mutex<Sessions>,
    is_hurried: AtomicBool,
}

/// An [`Answer`] of any API.
pub(crate) enum Effect {
    Answered(Box<dyn Reply>),
    Waiting(BoxFuture<'static, Box<dyn Reply>>),
    Silent,
    Failed(Refusal),
}

/// A response of any API.
pub(crate) trait Reply: Send {
    fn queue(&self, out: &mut Outgoing, meter: &Meter) -> Result<(), Unencodable>;
}

pub(crate) type Serving = BoxFuture<'static, Result<Effect, Fault>>;

impl Call {
    pub fn broker(&self) -> &Arc<Broker> {
        &self.client.shared.broker
    }

    pub fn view(&self) -> Arc<View> {
        self.broker().view()
    }
}

impl Client {
    pub fn new(shared: Arc<Shared>, peer: SocketAddr) -> Self {
        let account = Account::new(shared.budget.clone());
        Self { shared, peer, account, sessions: Mutex::default(), is_hurried: false.into() }
    }

    /// Tells a long poll to answer with what it has, because the connection is ending.
    pub fn hurry(&self) {
        self.is_hurried.store(true, Relaxed);
    }

    /// It needs no waker: the connection polls its request again after [`Self::hurry`].
    pub fn hurried(&self) -> impl Future<Output = ()> {
        poll_fn(|_| if self.is_hurried.load(Relaxed) { Poll::Ready(()) } else { Poll::Pending })
    }
}

/// Checks a frame, and returns the future that serves it.
pub(crate) fn start<R: Handler>(client: Arc<Client>, mut frame: Bytes) -> Result<Serving, Fault> {
    let RequestHead { version, correlation_id, client_id, .. } =
        RequestHead::parse(&mut frame).map_err(|cause| malformed::<R>("", cause))?;
    match carril_wire::inspect::<R>(frame, version) {
        Ok(body) => Ok(Box::pin(serve(Call { client, client_id, version }, correlation_id, body))),
        Err(cause) => {
            let response = matches!(cause, Malformed::Version(_)).then(R::unsupported).flatten();
            let response = response.ok_or_else(|| malformed::<R>(&client_id, cause))?;
            let envelope = Envelope { correlation_id, version: 0, _charge: None };
            Ok(Box::pin(std::future::ready(Ok(Effect::Answered(envelope.around::<R>(response))))))
        }
    }
}

async fn serve<R: Handler>(
    call: Call,
    correlation_id: i32,
    body: Inspected<R>,
) -> Result<Effect, Fault> {
    let charge = match body.decoded_size() {
        ..=SMALL_BYTES => None,
        size => Some(call.client.account.clone().draw(size, size).boxed().await),
    };
    let envelope = Envelope { correlation_id, version: call.version, _charge: charge };
    let request = body.decode().map_err(|cause| malformed::<R>(&call.client_id, cause))?;
    Ok(match request.serve(call).await {
        Answer::Now(response) => Effect::Answered(envelope.around::<R>(response)),
        Answer::Later(response) => {
            Effect::Waiting(Box::pin(response.map(|response| envelope.around::<R>(response))))
        }
        Answer::Never(outcome) => outcome.map_or_else(Effect::Failed, |()| Effect::Silent),
    })
}

fn malformed<R: Handler>(client_id: &str, cause: Malformed) -> Fault {
    const MAX_LOGGED_CHARS: usize = 100;
    let client_id = client_id.chars().take(MAX_LOGGED_CHARS).collect();
    Fault::Malformed { api: R::NAME, client_id, cause }
}

struct Envelope {
    correlation_id: i32,
    version: i16,
    /// What the decoded request drew stands for the response too, which grows with it.
    _charge: Option<Charge>,
}

struct Addressed<R: Handler>(Envelope, R::Response);

impl Envelope {
    fn around<R: Handler>(self, response: R::Response) -> Box<dyn Reply> {
        Box::new(Addressed::<R>(self, response))
    }
}

impl<R: Handler> Reply for Addressed<R> {
    fn queue(&self, out: &mut Outgoing, meter: &Meter) -> Result<(), Unencodable> {
        let Self(Envelope { correlation_id, version, .. }, response) = self;
        R::codes(response).for_each(|code| meter.count_code(code));
        let header_version = R::Response::header_version(*version);
        let payloads = R::payloads(response);
        out.push_with_payloads(*correlation_id, header_version, response, *version, &payloads)
    }
}
