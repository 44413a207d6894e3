//! Seeded runs of three replicas that compact at their own pace, against a log that never does.

use std::collections::{BTreeMap, BTreeSet};

use carril_disk::Disk;
use carril_log::{Compaction, FirstBatch, Log, LogError, Pass, Reader, SyncJob, Turn};
use carril_wire::batch::{BatchBuilder, CheckedBatch, Ending, Routed};
use carril_wire::{LeaderEpoch, Offset, Producer, ProducerId, Timestamp};

use super::{Entry, PASS, POLICY, accepted, consume, ended};
use crate::rig::{NOW, Rig, file, read, seeds};

const PLAIN_PRODUCER: i64 = 2;

#[test]
fn compacted_replicas_mean_what_an_uncompacted_log_does_under_all_faults() {
    let mut tombstones_dropped = 0;
    for seed in 0..seeds(24) {
        println!("seed {seed}");
        let mut run = Run::new(seed);
        (0..500).for_each(|_| run.step());
        tombstones_dropped += run.converge();
    }
    assert!(tombstones_dropped > 0);
}

struct Run {
    rng: fastrand::Rng,
    /// Gets the leader's appends and truncations, and nothing else.
    model: Rig,
    /// The leader comes first.
    replicas: [Replica; 3],
    epoch: LeaderEpoch,
    committed: Offset,
    /// Without trims, all that a log knows can be rebuilt from its segments.
    is_trimmed: bool,
}

struct Replica {
    rig: Rig,
    pass: Option<Compaction>,
    jobs: Vec<SyncJob>,
    readers: Vec<Reader>,
}

impl Replica {
    fn new(seed: u64) -> Self {
        Self { rig: Rig::new(seed), pass: None, jobs: Vec::new(), readers: Vec::new() }
    }

    fn compact(&mut self, committed: Offset, steps: u32) -> Result<(), LogError> {
        for _ in 0..steps {
            let Some(mut pass) = self.pass.take() else { break };
            match self.rig.step(&mut pass, committed) {
                Ok(Turn::Done) => {}
                Ok(_) => self.pass = Some(pass),
                Err(error) => {
                    pass.abandon();
                    return if matches!(error, LogError::Stale) { Ok(()) } else { Err(error) };
                }
            }
        }
        Ok(())
    }

    /// Leaves the log between the swap in memory and that of the files, if the pass is that far.
    fn advance(&mut self) {
        if let Some(pass) = &mut self.pass
            && let Ok(Turn::Done) = self.rig.log.advance_compaction(pass, NOW)
        {
            self.pass = None;
        }
    }

    fn crash(&mut self) {
        (self.pass, self.jobs, self.readers) = Default::default();
        self.rig.crash();
    }
}

impl Run {
    fn new(seed: u64) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            model: Rig::new(0),
            replicas: [0, 1, 2].map(|index| Replica::new(3 * seed + index)),
            epoch: LeaderEpoch(0),
            committed: Offset(0),
            is_trimmed: seed.is_multiple_of(3),
        }
    }

    fn step(&mut self) {
        let (any, follower) = (self.rng.usize(..3), self.rng.usize(1..3));
        let (committed, steps) = (self.committed_at(any), self.rng.u32(1..12));
        match self.rng.u32(..200) {
            0..60 => self.append(),
            60..70 => self.commit(),
            70..95 => self.copy(follower, 1500),
            95..115 => self.begin_pass(any),
            115..150 => self.replicas[any].compact(committed, steps).unwrap(),
            150..158 => self.replicas[any].advance(),
            158..166 => self.juggle_jobs(any),
            166..176 => self.juggle_readers(any),
            176..179 => self.truncate(),
            179..181 => self.trim(),
            181..187 => self.halt_midway(any, steps),
            187..190 => self.fill_the_disk(any, steps),
            190..193 => self.lose_derived_files(any),
            193..195 => self.replicas[follower] = Replica::new(self.rng.u64(..)),
            195..198 => self.elect(follower),
            _ => _ = self.check(any),
        }
    }

    fn committed_at(&self, index: usize) -> Offset {
        self.committed.min(self.replicas[index].rig.log.end())
    }

    fn new_records(&mut self) -> BatchBuilder {
        let mut builder = BatchBuilder::new();
        for _ in 0..self.rng.u32(1..5) {
            let value = vec![self.rng.u8(..); self.rng.usize(..60)];
            let value = Some(&value[..]).filter(|_| self.rng.u32(..4) > 0);
            builder.push(Timestamp(self.rng.i64(0..1000)), Some(&[self.rng.u8(..30)]), value);
        }
        builder
    }

    fn new_batch(&mut self) -> CheckedBatch {
        let (mut builder, id) = (self.new_records(), ProducerId(self.rng.i64(0..4)));
        let known = self.model.log.producer(id);
        let epoch = known.map_or(0, |known| known.producer.epoch);
        let sequence = known.and_then(|known| known.last_sequence).map_or(0, |last| last + 1);
        match id.0 {
            ..PLAIN_PRODUCER if self.rng.bool() => {
                let ending = [Ending::Abort, Ending::Commit][self.rng.usize(..2)];
                return ended(Producer { id, epoch: epoch + self.rng.i16(0..2) }, ending);
            }
            ..=PLAIN_PRODUCER => builder.producer(id, epoch, sequence),
            _ if self.rng.bool() => {
                builder.routed(Routed { source: self.rng.i32(0..2), next: self.model.log.end() });
            }
            _ => {}
        }
        if id.0 < PLAIN_PRODUCER {
            builder.transactional();
        }
        builder.finish()
    }

    fn append(&mut self) {
        let mut batch = self.new_batch();
        for rig in [&mut self.model, &mut self.replicas[0].rig] {
            assert!(!rig.log.append(&mut batch, self.epoch, NOW).unwrap().duplicate);
        }
    }

    fn commit(&mut self) {
        let leader = &mut self.replicas[0].rig;
        if let Some(job) = leader.log.begin_sync() {
            leader.log.finish_sync(job.run()).unwrap();
        }
        self.committed = leader.log.end();
    }

    fn copy(&mut self, index: usize, max_bytes: usize) {
        let [leader, follower] = self.replicas.get_disjoint_mut([0, index]).unwrap();
        let (leader, follower) = (&leader.rig.log, &mut follower.rig.log);
        if follower.end() < leader.start() {
            let (start, state) = leader.base_state().run().unwrap();
            follower.reset(start, &state).unwrap();
        }
        follower.append_copied(&read(leader, follower.end().0, max_bytes).bytes, NOW).unwrap();
        follower.trim_before(leader.start());
    }

    fn catch_up(&mut self, index: usize) {
        while self.replicas[index].rig.log.end() < self.model.log.end() {
            self.copy(index, usize::MAX);
        }
    }

    fn begin_pass(&mut self, index: usize) {
        let committed = self.committed_at(index);
        let expired = self.replicas[index].rig.log.backlog(&POLICY, committed, NOW).expired;
        let answers = self.replicas.iter_mut().map(|replica| {
            expired.map_or(Offset(0), |expired| replica.rig.log.compact_up_to(expired.until))
        });
        let (agreed, memory_bytes) = (answers.min().unwrap(), [0, 4096][self.rng.usize(..2)]);
        let Replica { rig, pass: pass @ None, .. } = &mut self.replicas[index] else { return };
        rig.log.roll_for_compaction(&POLICY, NOW);
        rig.checkpoint_at(committed).unwrap();
        *pass = rig.log.begin_compaction(&Pass { committed, agreed, memory_bytes, ..PASS }, NOW);
    }

    fn juggle_jobs(&mut self, index: usize) {
        let committed = self.committed_at(index);
        let Replica { rig, jobs, .. } = &mut self.replicas[index];
        jobs.extend(rig.log.begin_checkpoint(committed));
        if self.rng.bool() && !jobs.is_empty() {
            rig.log.finish_sync(jobs.remove(self.rng.usize(..jobs.len())).run()).unwrap();
        }
    }

    /// However late a reader is used, it shows nothing that was not committed.
    fn juggle_readers(&mut self, index: usize) {
        let committed = self.committed_at(index);
        let Replica { rig, readers, .. } = &mut self.replicas[index];
        match readers.pop().map(|reader| reader.read()) {
            None | Some(Err(LogError::Stale)) => {}
            Some(chunk) => {
                let all = consume(&self.model.log, usize::MAX);
                assert!(accepted(&chunk.unwrap()).iter().all(|it| all.binary_search(it).is_ok()));
            }
        }
        let from = Offset(self.rng.i64(rig.log.start().0..=rig.log.end().0));
        readers.push(rig.log.stable_reader(from, committed, 2000, FirstBatch::Whole).unwrap());
    }

    fn truncate(&mut self) {
        let to = Offset(self.rng.i64(self.committed.0..=self.model.log.end().0));
        self.replicas[0].rig.log.truncate(to).unwrap();
        self.follow_the_leader_back();
    }

    fn follow_the_leader_back(&mut self) {
        let end = self.replicas[0].rig.log.end();
        assert!(end >= self.committed);
        self.model.log.truncate(end).unwrap();
        self.replicas.iter_mut().for_each(|replica| replica.rig.log.truncate(end).unwrap());
    }

    fn trim(&mut self) {
        if self.is_trimmed {
            let stable = self.model.log.stable(self.committed);
            self.replicas[0].rig.log.trim_before(Offset(self.rng.i64(0..=stable.0)));
        }
    }

    fn halt_midway(&mut self, index: usize, steps: u32) {
        let (committed, replica) = (self.committed_at(index), &mut self.replicas[index]);
        replica.rig.disk.halt_after(self.rng.u32(..25));
        drop(replica.compact(committed, 3 * steps));
        if self.rng.bool() {
            replica.rig.disk.power_cut();
        }
        replica.crash();
        self.follow_the_leader_back();
    }

    fn fill_the_disk(&mut self, index: usize, steps: u32) {
        let (committed, replica) = (self.committed_at(index), &mut self.replicas[index]);
        replica.rig.disk.limit_space(Some(replica.rig.disk.used() + self.rng.u64(..600)));
        let outcome = replica.compact(committed, steps);
        assert!(matches!(outcome, Ok(()) | Err(LogError::Full(_))), "{outcome:?}");
        replica.rig.disk.limit_space(None);
    }

    fn lose_derived_files(&mut self, index: usize) {
        let kinds = [".marks", ".aborts", ".state"];
        let suffix = kinds[self.rng.usize(..if self.is_trimmed { 2 } else { 3 })];
        let replica = &mut self.replicas[index];
        for (name, _) in replica.rig.files(suffix) {
            replica.rig.disk.remove(&file(&name)).unwrap();
        }
        replica.crash();
    }

    fn elect(&mut self, index: usize) {
        self.catch_up(index);
        self.replicas.swap(0, index);
        self.epoch.0 += 1;
        self.commit();
    }

    /// Returns how many tombstones the replica has dropped.
    fn check(&mut self, index: usize) -> usize {
        self.catch_up(index);
        let (rig, model) = (&self.replicas[index].rig, &self.model.log);
        rig.scrub();
        assert_eq!(rig.log.damaged_from(), None);
        check_state(&rig.log, model);
        let mut all = consume(model, usize::MAX);
        all.retain(|entry| entry.offset >= rig.log.start());
        check_records(&consume(&rig.log, self.rng.usize(..3000)), &all)
    }

    /// Once nothing changes, every replica is left with one record for each key that has a value.
    fn converge(&mut self) -> usize {
        for id in (0..PLAIN_PRODUCER).map(ProducerId) {
            let epoch = self.model.log.producer(id).map_or(0, |known| known.producer.epoch);
            for rig in [&mut self.model, &mut self.replicas[0].rig] {
                let mut marker = ended(Producer { id, epoch }, Ending::Abort);
                rig.log.append(&mut marker, self.epoch, NOW).unwrap();
            }
        }
        self.commit();
        (1..3).for_each(|index| self.catch_up(index));
        for round in 0.. {
            if [0, 1, 2].map(|index| self.has_work(index)) == [false; 3] {
                break;
            }
            assert!(round < 100, "compaction does not end");
            for index in 0..3 {
                self.begin_pass(index);
                self.replicas[index].compact(self.committed, u32::MAX).unwrap();
            }
        }
        for replica in &self.replicas {
            let left = consume(&replica.rig.log, usize::MAX);
            let live = left.iter().filter(|it| it.value.is_some()).map(|it| &it.key);
            assert_eq!(live.collect::<BTreeSet<_>>().len(), left.len());
        }
        (0..3).map(|index| self.check(index)).sum()
    }

    fn has_work(&mut self, index: usize) -> bool {
        let rig = &mut self.replicas[index].rig;
        rig.roll();
        let backlog = rig.log.backlog(&POLICY, self.committed, NOW);
        backlog.bytes > 0 || backlog.expired.is_some()
    }
}

fn check_state(log: &Log, model: &Log) {
    assert_eq!(log.position(), model.position());
    assert_eq!(log.stable(log.end()), model.stable(model.end()));
    assert_eq!(log.producers().collect::<Vec<_>>(), model.producers().collect::<Vec<_>>());
    assert_eq!([0, 1].map(|it| log.routed(it)), [0, 1].map(|it| model.routed(it)));
    assert!(
        (log.start().0..log.end().0).map(Offset).all(|it| log.epoch_at(it) == model.epoch_at(it))
    );
}

/// Returns how many keys are gone with their tombstones.
fn check_records(left: &[Entry], all: &[Entry]) -> usize {
    assert!(left.is_sorted() && left.iter().all(|entry| all.binary_search(entry).is_ok()));
    let [left, all] = [left, all]
        .map(|list| list.iter().map(|entry| (&entry.key, entry)).collect::<BTreeMap<_, _>>());
    for (key, last) in &all {
        match left.get(key) {
            None => assert_eq!(last.value, None, "{last:?} is lost"),
            Some(kept) => assert_eq!(kept, last),
        }
    }
    all.len() - left.len()
}
