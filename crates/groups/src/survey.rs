//! Picks the groups that answer one [`Survey`].

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use crate::context::name_bytes;
use crate::group::Group;
use crate::{Config, Metadata, Survey, Surveyed};

/// An answer ends with the group that takes it past this many bytes, as [`crate::Limits`] count.
const SURVEY_BYTES: usize = 16 << 20;

/// Starts each answer where the last full one ended, so that every group gets its turn.
#[derive(Default)]
pub struct Surveyor {
    next: Arc<str>,
}

impl Surveyor {
    pub fn answer(
        &mut self,
        survey: Survey,
        groups: &BTreeMap<Arc<str>, Box<Group>>,
        config: &Config,
        metadata: &dyn Metadata,
    ) -> Vec<Surveyed> {
        let ahead = groups.range::<str, _>((Included(&*self.next), Unbounded));
        let behind = groups.range::<str, _>((Unbounded, Excluded(&*self.next)));
        let (mut answer, mut bytes) = (Vec::new(), 0);
        for (id, group) in ahead.chain(behind) {
            if bytes >= SURVEY_BYTES {
                self.next = id.clone();
                break;
            }
            if let Some(surveyed) = group.survey(id, survey, config, metadata) {
                let usage = group.usage();
                // A roster spells out for each member what its group holds as one pattern.
                let topics = surveyed.roster.seats.iter().flat_map(|seat| &seat.topics);
                bytes += usage.member_bytes + usage.offset_bytes + name_bytes(topics);
                answer.push(surveyed);
            }
        }
        answer
    }
}
