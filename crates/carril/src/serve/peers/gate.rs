//! Decides whether the other end of a connection is a node, and proves that this end is.

use std::io::{self, ErrorKind};

use carril_broker::{Stream, refuse_peer};
use carril_metadata::Address;
use carril_metadata::settings::{PeerProof, Principals, Quoted, Secret, Settings};
use carril_tls::{Accepted, Acceptor, EitherStream, HandshakeError};
use ring::hmac;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::greeting::{Greeting, MAGIC, Role, SECRET, TLS, Testimony, Transcript};
use super::stream::Connection;

/// The verdicts of a testimony.
const ADMITTED: u8 = 0;
const NOT_LISTED: u8 = 1;
const WRONG_SECRET: u8 = 2;
const WRONG_ADDRESS: u8 = 3;

/// What this node can prove, and what it demands.
pub struct Gate {
    keys: Vec<hmac::Key>,
    tls: Option<Acceptor>,
    principals: Principals,
    optional: u8,
    addresses: Vec<Address>,
}

/// Why two nodes do not talk. "It" is the other one.
#[derive(Debug, thiserror::Error)]
pub enum Mismatch {
    #[error("it does not have {}, which this node demands", setting(*.0))]
    Lacks(u8),
    #[error("it demands {}, which this node does not have", setting(*.0))]
    Demands(u8),
    #[error("it is no Carril node, or runs a release without peer authentication")]
    Stranger,
    #[error("its certificate is that of {}, who is not in carril.peer.principals", Quoted(.0))]
    NotListed(String),
    #[error("it has another carril.peer.secret")]
    WrongSecret,
    #[error("it dialed {}, which is not this node's address in --peer-advertise or \
         --voters", Quoted(.0))]
    WrongAddress(String),
    #[error("it refused: {}", refusal(*.0))]
    Refused(u8),
    #[error("it closed the connection before it was authenticated")]
    HungUp,
    #[error(transparent)]
    Transport(#[from] HandshakeError),
}

/// A connection that has TLS if both ends do, and why the other's certificate is no node's.
struct Channel {
    stream: Box<dyn Stream>,
    objection: Option<Mismatch>,
}

impl Gate {
    /// `addresses` are those under which the others know this node.
    pub fn new(settings: &Settings, tls: Option<Acceptor>, addresses: Vec<Address>) -> Self {
        let security = &settings.security;
        let key = |secret: &Secret| hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes());
        let bit = |proof: &PeerProof| if *proof == PeerProof::Tls { TLS } else { SECRET };
        Self {
            keys: security.peer_secrets.0.iter().map(key).collect(),
            tls,
            principals: security.peer_principals.clone(),
            optional: security.peer_optional.iter().map(bit).sum(),
            addresses,
        }
    }

    pub fn admits_anyone(&self) -> bool {
        self.demands() == 0
    }

    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// A node with nothing to prove goes straight to the broker's handshake, as every release does.
    pub async fn dial(
        &self,
        mut socket: TcpStream,
        to: &Address,
    ) -> Result<Box<dyn Stream>, Mismatch> {
        if self.has() == 0 {
            return Ok(Box::new(Connection(socket)));
        }
        let caller = Greeting::new(self.has(), self.demands(), &to.to_string())?;
        socket.write_all(&caller.bytes()).await?;
        let called = Greeting::read(&mut socket).await?.ok_or(Mismatch::Stranger)?;
        self.check_means(&called)?;
        let both = Transcript { caller, called };
        let mut channel = self.start_tls(socket, &both, Some(&to.host)).await?;
        self.testify(&mut channel.stream, &both, Role::Caller, channel.objection).await?;
        self.judge(Testimony::read(&mut channel.stream).await?, &both, Role::Called)?;
        Ok(channel.stream)
    }

    /// The caller proves itself first, so a stranger learns nothing to try guesses against.
    pub async fn admit(&self, mut socket: TcpStream) -> Result<Box<dyn Stream>, Mismatch> {
        let mut first = [0];
        socket.peek(&mut first).await?;
        if first[0] != MAGIC[0] {
            return self.admit_unproven(Box::new(Connection(socket))).await;
        }
        let caller = Greeting::read(&mut socket).await?.ok_or(Mismatch::Stranger)?;
        let called = Greeting::new(self.has(), self.demands(), "")?;
        socket.write_all(&called.bytes()).await?;
        self.check_means(&caller)?;
        let both = Transcript { caller, called };
        let Channel { mut stream, objection } = self.start_tls(socket, &both, None).await?;
        let judged = self.judge(Testimony::read(&mut stream).await?, &both, Role::Caller);
        let objection = objection.or(judged.and_then(|()| self.check_address(&both)).err());
        self.testify(&mut stream, &both, Role::Called, objection).await?;
        Ok(stream)
    }

    async fn admit_unproven(
        &self,
        mut stream: Box<dyn Stream>,
    ) -> Result<Box<dyn Stream>, Mismatch> {
        if self.admits_anyone() {
            return Ok(stream);
        }
        refuse_peer(&mut stream, &Mismatch::Demands(self.demands()).to_string()).await?;
        Err(Mismatch::Lacks(self.demands()))
    }

    fn has(&self) -> u8 {
        (u8::from(!self.keys.is_empty()) * SECRET) | (u8::from(self.has_tls()) * TLS)
    }

    fn demands(&self) -> u8 {
        self.has() & !self.optional
    }

    fn check_means(&self, other: &Greeting) -> Result<(), Mismatch> {
        match (self.demands() & !other.has, other.demands & !self.has()) {
            (0, 0) => Ok(()),
            (0, missing) => Err(Mismatch::Demands(missing)),
            (missing, _) => Err(Mismatch::Lacks(missing)),
        }
    }

    /// Without this, whoever takes a stopped node's port could pass its callers' proofs on to a
    /// running node. TLS rules that out by itself.
    fn check_address(&self, both: &Transcript) -> Result<(), Mismatch> {
        let dialed = &both.caller.address;
        let is_own = self.addresses.iter().any(|own| Greeting::spell(&own.to_string()) == *dialed);
        if is_own || both.both_have(TLS) || !both.both_have(SECRET) {
            return Ok(());
        }
        Err(Mismatch::WrongAddress(String::from_utf8_lossy(dialed).into()))
    }

    /// The caller names the host that it `dialed`.
    async fn start_tls(
        &self,
        socket: TcpStream,
        both: &Transcript,
        dialed: Option<&str>,
    ) -> Result<Channel, Mismatch> {
        let Some(tls) = self.tls.as_ref().filter(|_| both.both_have(TLS)) else {
            return Ok(Channel { stream: Box::new(Connection(socket)), objection: None });
        };
        let (stream, user): (EitherStream<_>, _) = match dialed {
            Some(host) => {
                let connector = tls.connector().expect("the peer port asks for certificates");
                let stream = connector.connect(host, socket).await?;
                let user = tls.user(stream.get_ref().1.peer_certificates())?;
                (stream.into(), user)
            }
            None => {
                let Accepted { stream, user } = tls.accept(socket).await?;
                (stream.into(), user)
            }
        };
        let principal = format!("User:{}", user.unwrap_or_default());
        let is_node = self.principals.0.is_empty() || self.principals.0.contains(&principal);
        let objection = (!is_node).then_some(Mismatch::NotListed(principal));
        Ok(Channel { stream: Box::new(Connection(stream)), objection })
    }

    /// Sends this node's proofs, or else tells the other of the `objection` and fails with it.
    async fn testify(
        &self,
        stream: &mut Box<dyn Stream>,
        both: &Transcript,
        role: Role,
        objection: Option<Mismatch>,
    ) -> Result<(), Mismatch> {
        if let Some(objection) = objection {
            _ = Testimony::without_proofs(objection.verdict()).write(stream).await;
            return Err(objection);
        }
        let keys = if both.both_have(SECRET) { &self.keys[..] } else { &[] };
        Ok(Testimony { verdict: ADMITTED, proofs: both.prove(role, keys) }.write(stream).await?)
    }

    fn judge(&self, said: Testimony, both: &Transcript, speaker: Role) -> Result<(), Mismatch> {
        if said.verdict != ADMITTED {
            return Err(Mismatch::Refused(said.verdict));
        }
        if both.both_have(SECRET) && !both.verify(speaker, &self.keys, &said.proofs) {
            return Err(Mismatch::WrongSecret);
        }
        Ok(())
    }
}

impl Mismatch {
    fn verdict(&self) -> u8 {
        match self {
            Self::NotListed(_) => NOT_LISTED,
            Self::WrongSecret => WRONG_SECRET,
            Self::WrongAddress(_) => WRONG_ADDRESS,
            _ => u8::MAX,
        }
    }
}

/// An alert that ends TLS can arrive with any read.
impl From<io::Error> for Mismatch {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => Self::HungUp,
            _ => Self::Transport(error.into()),
        }
    }
}

fn setting(means: u8) -> &'static str {
    match means {
        SECRET => "carril.peer.secret",
        TLS => "carril.peer.tls",
        _ if means == SECRET | TLS => "carril.peer.secret and carril.peer.tls",
        _ => "a later release's kind of authentication",
    }
}

fn refusal(verdict: u8) -> &'static str {
    match verdict {
        NOT_LISTED => "this node's certificate is not in its carril.peer.principals",
        WRONG_SECRET => "it has another carril.peer.secret",
        WRONG_ADDRESS => "its --peer-advertise or --voters spells its address otherwise",
        _ => "its log says why",
    }
}
