//! What the public interface cannot show: exact bytes, hostile messages and openraft's own suite.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use carril_disk::{Disk, MemoryDisk, OsDisk};
use carril_wire::{DirectoryId, NodeId, checksum};
use futures_util::future::BoxFuture;
use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};

use crate::applier::Applier;
use crate::envelope::{seal, unseal};
use crate::format::{Ballot, Image, Item, Payload, Position, Roster, Vote};
use crate::message::{Append, MAX_ITEMS, Message, Piece, Reply, Request, Stance};
use crate::raft::Types;
use crate::scope::Scope;
use crate::store::Store;
use crate::{
    HandleError, Machine, MachineError, Member, Options, Quorum, Timing, Transport, Unreachable,
};

/// openraft's suite names members by number.
impl From<u64> for Member {
    fn from(number: u64) -> Self {
        let directory = DirectoryId(uuid::Uuid::from_bytes([number as u8; 16]));
        Self { node: NodeId(number as i32), directory }
    }
}

/// Remembers the last entry.
#[derive(Default)]
struct Register(Vec<u8>);

impl Machine for Register {
    fn apply(&mut self, entry: &[u8]) -> Result<bool, MachineError> {
        self.restore(entry).map(|()| true)
    }

    fn snapshot(&self) -> Vec<u8> {
        self.0.clone()
    }

    fn restore(&mut self, snapshot: &[u8]) -> Result<(), MachineError> {
        self.0 = snapshot.to_vec();
        Ok(())
    }
}

struct BlankStores;

impl StoreBuilder<Types, Store, Applier> for BlankStores {
    async fn build(&self) -> Result<((), Store, Applier), StorageError<Types>> {
        let disk = Arc::new(MemoryDisk::new(1));
        let store = Store::open(disk, "/quorum".into(), Scope::current()).await.unwrap();
        let applier = Applier::new(Box::<Register>::default(), store.clone(), Scope::current());
        Ok(((), store, applier.unwrap()))
    }
}

#[tokio::test(start_paused = true)]
async fn the_store_passes_openrafts_suite() {
    Scope::new(1).enter(Suite::test_all(BlankStores)).await.unwrap();
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn at(term: u64, index: u64) -> Option<Position> {
    Some(Position { term, index })
}

pub(crate) fn ballot() -> Ballot {
    Ballot { term: 3, member: 2.into() }
}

pub(crate) fn roster() -> Roster {
    let [voters, former, learners] = [1, 2, 3].map(|number| [number.into()].into());
    Roster { voters, former_voters: Some(former), learners }
}

pub(crate) fn image() -> Image {
    Image { last: at(3, 9), roster_at: at(1, 2), roster: roster(), state: "state".into() }
}

fn message(request: Request) -> Message {
    Message { to: 1.into(), from: ballot(), request }
}

fn append(previous: Option<Position>, items: Vec<Item>) -> Message {
    message(Request::Append(Append { previous, committed: None, items }))
}

fn blank(term: u64) -> Item {
    Item { term, payload: Payload::Blank }
}

fn piece(offset: u64, total: u64, bytes: &[u8]) -> Message {
    message(Request::Snapshot(Piece { offset, total, bytes: Bytes::copy_from_slice(bytes) }))
}

fn whole(image: &Image) -> Message {
    let sealed = seal(image);
    piece(0, sealed.len() as u64, &sealed)
}

fn samples() -> [Message; 6] {
    let payloads = [Payload::Blank, Payload::Data("hi".into()), Payload::Roster(roster())];
    let items = payloads.map(|payload| Item { term: 3, payload }).into();
    let requests = [
        Request::Append(Append { previous: at(2, 300), committed: at(1, 4), items }),
        Request::Snapshot(Piece { offset: 1, total: 3, bytes: "hi".into() }),
        Request::PreVote { last: at(2, 5) },
        Request::Vote { last: None, despite_lease: true },
        Request::Transfer { successor: 3.into(), last: at(3, 6) },
        Request::Canvass { last: at(3, 7) },
    ];
    requests.map(message)
}

#[test]
fn messages_and_replies_keep_their_bytes() {
    let replies = [
        Reply::Done,
        Reply::Conflict,
        Reply::Superseded(Vote::Leader(ballot())),
        Reply::Verdict { granted: true, vote: Vote::Candidate(ballot()), last: at(2, 5) },
        Reply::Stance(Stance::Loyal),
        Reply::Stance(Stance::Defers),
        Reply::Stance(Stance::Outranks),
    ];
    let sealed = samples().map(|it| seal(&it)).into_iter().chain(replies.map(|it| seal(&it)));
    let lines: String = sealed.map(|bytes| hex(&bytes) + "\n").collect();
    assert_eq!(lines, include_str!("../tests/golden/messages.hex"));
}

struct NoPeers;

impl Transport for NoPeers {
    fn call(&self, _: NodeId, _: Bytes) -> BoxFuture<'static, Result<Bytes, Unreachable>> {
        Box::pin(async { Err(Unreachable) })
    }
}

async fn member_one_on(disk: impl Disk, dir: PathBuf) -> Quorum {
    let (disk, timing) = (Arc::new(disk), Timing::default());
    let options = Options { me: 1.into(), disk, dir, seed: 1, timing, snapshot_every: 8 };
    Quorum::open(options, Arc::new(NoPeers), Register::default()).await.unwrap()
}

async fn member_one() -> Quorum {
    member_one_on(MemoryDisk::new(1), "/quorum".into()).await
}

#[tokio::test]
async fn real_files_carry_the_log_from_run_to_run() {
    let dir = tempfile::tempdir().unwrap();
    for run in 1..=3 {
        let disk = OsDisk::new(tokio::runtime::Handle::current());
        let quorum = member_one_on(disk, dir.path().join("quorum")).await;
        if run == 1 {
            quorum.found().await.unwrap();
        }
        for _ in 0..5 {
            assert_eq!(quorum.propose("entry".into()).await, Ok(true));
        }
        quorum.confirm_leadership().await.unwrap();
        assert_eq!((quorum.status().term, quorum.status().applied), (run, run * 6));
        quorum.shutdown().await;
    }
}

/// Gives altered bytes a fitting checksum.
pub(crate) fn reseal(mut sealed: Vec<u8>) -> Vec<u8> {
    sealed.truncate(sealed.len() - 4);
    sealed.extend(checksum(&sealed).to_le_bytes());
    sealed
}

#[tokio::test(start_paused = true)]
async fn impossible_messages_are_refused_and_change_nothing() {
    let quorum = member_one().await;
    let nobody = Item { term: 3, payload: Payload::Roster(Roster::default()) };
    let impossible = [
        append(None, vec![blank(3), blank(2)]),
        append(None, vec![blank(4)]),
        append(at(3, 1), vec![blank(2)]),
        append(at(3, u64::MAX), vec![blank(3)]),
        append(None, vec![blank(3); MAX_ITEMS + 1]),
        append(None, vec![nobody]),
        Message { from: Ballot { term: 3, member: 1.into() }, ..append(None, vec![]) },
        Message { from: Ballot { term: u64::MAX, ..ballot() }, ..append(None, vec![]) },
        piece(0, u64::MAX, b"huge"),
        piece(u64::MAX, 4, b"late"),
        piece(0, 7, b"garbage"),
        whole(&Image { last: at(4, 9), ..image() }),
        whole(&Image { roster: Roster::default(), ..image() }),
        whole(&Image { roster_at: at(3, 10), ..image() }),
    ];
    for message in impossible {
        let refusal = quorum.handle(seal(&message).into()).await;
        assert!(matches!(refusal, Err(HandleError::Malformed(_))), "{message:?}: {refusal:?}");
    }
    assert!(!quorum.is_founded());
}

#[tokio::test(start_paused = true)]
async fn refusals_name_their_cause() {
    let quorum = member_one().await;
    let me = Member::from(1);
    let to = Member { directory: Member::from(9).directory, ..me };
    let misaddressed = seal(&Message { to, ..append(None, vec![]) });
    assert_eq!(quorum.handle(misaddressed.into()).await, Err(HandleError::WrongMember { to, me }));
    let mut newer = seal(&append(None, vec![]));
    newer[0] = 2;
    assert_eq!(quorum.handle(reseal(newer).into()).await, Err(HandleError::UnknownVersion(2)));
    let stray = seal(&piece(4, 20, b"more"));
    assert_eq!(quorum.handle(stray.into()).await, Err(HandleError::OutOfOrder));
    let reply = quorum.handle(seal(&whole(&image())).into()).await.unwrap();
    assert_eq!(unseal(&reply), Ok(Reply::Done));
}

#[tokio::test(start_paused = true)]
async fn mangled_messages_never_stop_a_member() {
    let mut rng = fastrand::Rng::with_seed(1);
    for sample in samples().into_iter().chain([whole(&image())]).cycle().take(70) {
        let quorum = member_one().await;
        for _ in 0..20 {
            let mut sealed = seal(&sample);
            let position = rng.usize(..sealed.len());
            sealed[position] ^= rng.u8(1..);
            assert!(quorum.handle(sealed.clone().into()).await.is_err());
            assert!(quorum.handle(sealed[..position].to_vec().into()).await.is_err());
            assert_ne!(quorum.handle(reseal(sealed).into()).await, Err(HandleError::Stopped));
        }
    }
}
