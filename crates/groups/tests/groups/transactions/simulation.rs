//! Whatever the order of writes, markers and deletions, a coordinator answers as its log reads.

use std::collections::BTreeSet;

use carril_groups::*;
use carril_wire::ErrorCode;
use carril_wire::batch::Ending;
use fastrand::Rng;

use crate::calls::*;
use crate::log::compacted;
use crate::stage::Stage;

const SEEDS: u64 = 40;
const STEPS: i64 = 120;
const PRODUCERS: i64 = 3;
const GROUPS: [&str; 2] = ["g", "h"];
const TOPICS: [&str; 2] = ["orders", "refunds"];

type Answer = Result<Option<i64>, ErrorCode>;

/// A write, or with `None` a deletion, as a client would remember it.
struct Write {
    place: (&'static str, &'static str),
    offset: Option<i64>,
    open_for: Option<i64>,
}

struct World {
    stage: Stage,
    rng: Rng,
    /// In order, without the aborted ones.
    writes: Vec<Write>,
}

impl World {
    fn step(&mut self, offset: i64) {
        let (group, topic) = (self.rng.choice(GROUPS).unwrap(), self.rng.choice(TOPICS).unwrap());
        let (producer, group_id) = (self.rng.i64(0..PRODUCERS), group.to_owned());
        let commit = Commit { group_id: group_id.clone(), ..commit(topic, offset) };
        match self.rng.u8(..20) {
            0..8 => {
                self.stage.send_offsets(producer, commit).unwrap();
                self.note((group, topic), Some(offset), Some(producer));
            }
            8..12 => self.end(producer, Ending::Commit),
            12..14 => self.end(producer, Ending::Abort),
            14 => {
                self.stage.store(commit).unwrap();
                self.note((group, topic), Some(offset), None);
            }
            15 => {
                let partitions = [(topic.to_owned(), [0].into())].into();
                _ = self.stage.call(DeleteOffsets { group_id, partitions });
                self.note((group, topic), None, None);
            }
            16 => {
                _ = self.stage.call(Delete { group_id });
                TOPICS.into_iter().for_each(|topic| self.note((group, topic), None, None));
            }
            17 => {
                self.stage.delete_topic(topic);
                self.stage.create_topic(topic);
                GROUPS.into_iter().for_each(|group| self.note((group, topic), None, None));
            }
            18 => self.stage.log = compacted(&self.stage.log),
            _ => self.stage.fail_over(),
        }
    }

    fn note(&mut self, place: (&'static str, &'static str), offset: Option<i64>, by: Option<i64>) {
        self.writes.push(Write { place, offset, open_for: by });
    }

    fn end(&mut self, producer: i64, ending: Ending) {
        self.stage.end(producer, ending);
        self.writes.retain_mut(|write| {
            write.open_for.take_if(|by| *by == producer).is_none() || ending == Ending::Commit
        });
    }

    fn expected(&self, place: (&str, &str)) -> Answer {
        match self.writes.iter().rfind(|write| write.place == place) {
            Some(Write { open_for: Some(_), .. }) => Err(ErrorCode::UnstableOffsetCommit),
            last => Ok(last.and_then(|write| write.offset)),
        }
    }
}

#[test]
fn live_and_replayed_offsets_are_those_of_the_last_write_that_counts() {
    let mut seen = BTreeSet::new();
    for seed in 0..SEEDS {
        let mut world = World { stage: Stage::new(), rng: Rng::with_seed(seed), writes: vec![] };
        for step in 0..STEPS {
            world.step(step);
            let mut replica = world.stage.replica();
            for (group, topic) in GROUPS.into_iter().flat_map(|g| TOPICS.map(|t| (g, t))) {
                let expected = world.expected((group, topic));
                let found = [&mut world.stage, &mut replica].map(|it| it.stable(group, topic));
                assert_eq!(found, [expected; 2], "seed {seed}, step {step}, {group} in {topic}");
                seen.insert(expected.ok().map(|offset| offset.is_some()));
            }
            let plain = |stage: &mut Stage| TOPICS.map(|topic| stage.committed(topic));
            assert_eq!(plain(&mut replica), plain(&mut world.stage), "seed {seed}, step {step}");
        }
    }
    assert_eq!(seen.len(), 3, "unstable, missing and committed offsets all occur");
}
