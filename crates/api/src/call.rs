//! What a handler is given and what it gives back, and the steps around every handler.

use std::future::poll_fn;
use std::mem::discriminant;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use bytes::Bytes;
use carril_broker::{Broker, View};
use carril_security::{Caller, Principal};
use carril_wire::{
    Guarded, Inspected, Malformed, Outgoing, Refusal, RequestHead, TopicId, Unencodable,
};
use futures_util::future::{BoxFuture, FutureExt};
use kafka_protocol::protocol::{HeaderVersion, StrBytes};
use parking_lot::Mutex;

use crate::access::{self, Rule};
use crate::apis::{Gaps, Sessions};
use crate::door::{Listener, Shared};
use crate::fault::Fault;
use crate::login::Login;
use crate::memory::{Account, Charge, SMALL_BYTES};
use crate::stats::{Meter, Outcome};
use crate::throttle::{Pacer, Throttle, Throttled};

/// A request that this broker serves.
pub(crate) trait Handler: Guarded<Response: Send + Throttled> + Send + 'static {
    /// Kafka's name for the API.
    const NAME: &'static str;

    /// Who may make the request. It has no default, so that no API can be added without one.
    const ACCESS: Rule<Self>;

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
    /// The name of the request's API.
    pub api: &'static str,
    pub version: i16,
}

/// What a connection's requests have in common.
pub(crate) struct Client {
    pub shared: Arc<Shared>,
    pub peer: SocketAddr,
    pub account: Arc<Account>,
    pub sessions: Mutex<Sessions>,
    pub gaps: Mutex<Gaps>,
    /// The topic that it was last allowed to write, and the generation of the ACLs that said so.
    pub last_write_grant: Mutex<Option<(TopicId, u64)>>,
    pub throttle: Throttle,
    /// Only on a listener with SASL.
    pub login: Option<Login>,
    pub listener: Arc<Listener>,
    anonymous: Caller,
    identified: OnceLock<Caller>,
    is_hurried: AtomicBool,
    is_catching_up: AtomicBool,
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

    pub fn caller(&self) -> &Caller {
        self.client.caller()
    }

    /// The name of the listener by which the client came.
    pub fn listener(&self) -> &str {
        self.client.listener()
    }
}

impl Client {
    pub fn new(
        shared: Arc<Shared>,
        listener: Arc<Listener>,
        peer: SocketAddr,
        login: Option<Login>,
    ) -> Self {
        Self {
            account: Account::new(shared.budget.clone()),
            sessions: Mutex::default(),
            gaps: Mutex::default(),
            last_write_grant: Mutex::default(),
            throttle: Throttle::default(),
            anonymous: Caller::new(Principal::anonymous(), peer.ip()),
            identified: OnceLock::new(),
            is_hurried: false.into(),
            is_catching_up: false.into(),
            shared,
            peer,
            login,
            listener,
        }
    }

    pub fn caller(&self) -> &Caller {
        self.identified.get().unwrap_or(&self.anonymous)
    }

    /// Says who the client is. The first principal holds for the life of the connection.
    pub fn identify(&self, principal: Principal) -> &Caller {
        self.identified.get_or_init(|| Caller::new(principal, self.peer.ip()))
    }

    pub fn listener(&self) -> &str {
        &self.listener.name
    }

    /// Whether it has yet to log in for the first time.
    pub fn is_stranger(&self) -> bool {
        self.login.is_some() && self.identified.get().is_none()
    }

    pub fn count(&self, outcome: Outcome) {
        self.listener.outcomes.count(outcome);
    }

    /// Counts and logs why the connection is being closed.
    pub fn report(&self, fault: &Fault) {
        self.shared.faulted.fetch_add(1, Relaxed);
        if let Some(outcome) = fault.outcome() {
            self.count(outcome);
        }
        let cause = fault.to_string();
        self.shared.complaints.make(discriminant(fault), self.caller().host, &cause, |left_out| {
            let principal = self.identified.get().map(|caller| caller.principal.as_str());
            tracing::warn!(peer = %self.peer, listener = %self.listener(), principal, cause, left_out, "closing a connection");
        });
    }

    /// Whether it reads a cold backlog, and so belongs on a catch-up thread.
    pub fn is_catching_up(&self) -> bool {
        self.is_catching_up.load(Relaxed)
    }

    pub fn set_catching_up(&self, is_catching_up: bool) {
        self.is_catching_up.store(is_catching_up, Relaxed);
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
        Ok(body) => Ok(Box::pin(serve(
            Call { client, client_id, api: R::NAME, version },
            correlation_id,
            body,
        ))),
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
        size if call.client.is_stranger() => return Err(Fault::Intricate { api: R::NAME, size }),
        size => Some(call.client.account.clone().draw(size, size).boxed().await),
    };
    let envelope = Envelope { correlation_id, version: call.version, _charge: charge };
    let request = body.decode().map_err(|cause| malformed::<R>(&call.client_id, cause))?;
    let pacer = Pacer::of(&call);
    let admitted = match call.client.shared.enforces_acls {
        true => access::admit(request, &call).await?,
        false => Ok(request),
    };
    let mut answer = match admitted {
        Ok(request) => request.serve(call).await,
        Err(refusal) => Answer::Now(refusal),
    };
    if let Some(pacer) = pacer {
        answer = pacer.pace(answer).boxed().await;
    }
    Ok(match answer {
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
