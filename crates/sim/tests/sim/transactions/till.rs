//! A transactional producer, in a cluster where its coordinator is on A and B, and led by A. Its
//! partition and its group are on C.

use std::sync::Arc;
use std::time::Duration;

use carril_broker::{Acks, Broker, FirstBatch, Isolation, Permit, Read, Source, Watcher};
use carril_controller::{CreateTopic, Reassign};
use carril_groups::{FetchOffsets, FetchStable, Identity, Position, TxnCommit};
use carril_metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use carril_sim::Cluster;
use carril_transactions::{AddPartitions, Call, Describe, Dialect, End, Init, State};
use carril_wire::batch::{BatchBuilder, Ending, Sequenced, batches};
use carril_wire::{ErrorCode, NodeId, Offset, PartitionId, Producer, Refusal, Timestamp};
use tokio::time::sleep;

use crate::stage::*;

const ID: &str = "till";
const GROUP: &str = "group";
const TIMEOUT: Duration = Duration::from_mins(1);

pub struct Till {
    pub stage: Stage,
    pub producer: Producer,
    dialect: Dialect,
}

impl Till {
    pub async fn open(cluster: &Arc<Cluster>, dialect: Dialect) -> Self {
        for machine in [A, B, C, CONTROLLER].map(|node| cluster.machine(node)) {
            machine.set("transaction.state.log.num.partitions", 1);
            machine.set("transaction.state.log.replication.factor", 2);
            machine.set("transaction.state.log.min.isr", 1);
            machine.set("offsets.topic.replication.factor", 1);
        }
        form(cluster, &[A, B, C, CONTROLLER], &[CONTROLLER]).await;
        place(cluster, TRANSACTIONS_TOPIC, &[A, B]).await;
        place(cluster, OFFSETS_TOPIC, &[C]).await;
        let stage = Stage::with_topic(cluster, &[C], &[]).await;
        let init = Init { transactional_id: ID.into(), timeout: TIMEOUT, current: None };
        let producer = stage.broker(A).transaction(init).await.unwrap();
        Self { stage, producer, dialect }
    }

    /// Only an old client has to.
    pub async fn add_both(&self) {
        if self.dialect == Dialect::V1 {
            self.ask(self.adding()).await;
            self.coordinator().add_offsets(ID.into(), self.producer, GROUP).await.unwrap();
        }
    }

    /// Begins a transaction with one record, and with `offset` for the group.
    pub async fn begin(&self, sequence: i32, offset: i64) {
        self.add_both().await;
        self.write(sequence, self.enlist(sequence).await.unwrap()).await.unwrap();
        self.commit_offset(offset).await.unwrap();
    }

    pub async fn enlist(&self, first_sequence: i32) -> Result<Option<Permit>, ErrorCode> {
        let Producer { id, epoch } = self.producer;
        let batch = Sequenced { id, epoch, first_sequence, last_sequence: first_sequence };
        let (leader, batches) = (self.stage.broker(C), [(self.stage.replica(C), batch)]);
        leader.enlist(ID, self.dialect, &batches).await.remove(0).map_err(code)
    }

    pub async fn write(&self, sequence: i32, permit: Option<Permit>) -> Result<(), ErrorCode> {
        let mut batch = BatchBuilder::new();
        batch.push(Timestamp(0), None, Some(b"sale"));
        batch.producer(self.producer.id, self.producer.epoch, sequence);
        batch.transactional();
        let (replica, bytes) = (self.stage.replica(C), batch.finish().to_bytes());
        replica.produce_with(bytes, Acks::All, permit).await.map(drop).map_err(code)
    }

    pub async fn commit_offset(&self, offset: i64) -> Result<(), ErrorCode> {
        let position = Position { offset: Offset(offset), leader_epoch: None, metadata: "".into() };
        let commit = TxnCommit {
            group_id: GROUP.into(),
            producer: self.producer.id,
            member: Identity::default(),
            generation: -1,
            offsets: [(TOPIC.into(), [(0, position)].into())].into(),
        };
        let (broker, epoch) = (self.stage.broker(C), self.producer.epoch);
        broker.commit_in_transaction(ID, self.dialect, epoch, commit).await.map_err(code)?[TOPIC]
            [&0]
    }

    pub fn adding(&self) -> AddPartitions {
        let (producer, partitions) = (self.producer, vec![self.stage.id]);
        AddPartitions { transactional_id: ID.into(), producer, partitions }
    }

    pub fn ending(&self, ending: Ending) -> End {
        End { transactional_id: ID.into(), producer: self.producer, ending, dialect: self.dialect }
    }

    pub async fn end(&mut self, ending: Ending) {
        self.producer = self.ask(self.ending(ending)).await;
    }

    pub async fn reaches(&self, state: State) {
        for _ in 0..LONG.div_duration_f32(MOMENT) as u32 {
            sleep(MOMENT).await;
            let describe = Describe { transactional_id: ID.into() };
            if self.coordinator().transaction(describe).await.is_ok_and(|it| it.state == state) {
                return;
            }
        }
        panic!("waited in vain for {state:?}");
    }

    /// The partition's batches, with `None` for those that are no markers.
    pub async fn log(&self) -> Vec<Option<Ending>> {
        let (first, from, isolation) = (FirstBatch::Whole, Source::Leader, Isolation::Uncommitted);
        let read = Read { offset: Offset(0), epoch: None, max_bytes: 4096, first, from, isolation };
        let fetched = self.stage.replica(C).read(read, &Watcher::default().watch(0)).await.unwrap();
        batches(&fetched.records).map(|batch| Some(batch.unwrap().marker()?.ending)).collect()
    }

    pub async fn stable_offset(&self) -> Result<Option<i64>, ErrorCode> {
        let partitions = Some([(TOPIC.into(), [0].into())].into());
        let fetch = FetchStable(FetchOffsets { group_id: GROUP.into(), member: None, partitions });
        let fetched = self.stage.broker(C).group(fetch).await.map_err(code)?;
        fetched[TOPIC][&0].clone().map(|position| Some(position?.offset.0))
    }

    pub fn offsets_partition(&self) -> PartitionId {
        PartitionId { topic: self.stage.image().topic_named(OFFSETS_TOPIC).unwrap().id, index: 0 }
    }

    fn coordinator(&self) -> Arc<Broker> {
        self.stage.machine(A).broker().unwrap_or_else(|| self.stage.broker(B))
    }

    async fn ask<Q: Call>(&self, call: Q) -> Q::Answer {
        self.coordinator().transaction(call).await.unwrap()
    }
}

async fn place(cluster: &Cluster, topic: &str, replicas: &[NodeId]) {
    cluster.admin(CreateTopic::named(topic)).await.unwrap();
    let (topic, target) = (topic.into(), Some(replicas.into()));
    let call = Reassign { topic, index: 0, target, allow_replication_factor_change: true };
    cluster.admin(call).await.unwrap();
    cluster.converge().await;
}

fn code(refusal: Refusal) -> ErrorCode {
    refusal.code
}
