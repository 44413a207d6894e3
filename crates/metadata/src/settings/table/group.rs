//! The settings of a consumer group.

use std::time::Duration;

use crate::settings::AssignmentMode;
use crate::settings::definition::Definition;
use crate::settings::form::Form;
use crate::settings::form::Unit::Millis;
use crate::settings::values::Keyword;

settings! {
    /// A group's settings at one moment.
    pub struct GroupSettings in ROWS {
        /// Whether partitions move off members that fall behind. `auto` acts on cooperative-sticky
        /// groups and on `group.protocol=consumer` groups that name no assignor, unless they have
        /// static members, and advises the rest. `load` also acts on range, round-robin, sticky
        /// and static groups. `advise` only reports the plan.
        assignment: AssignmentMode = ("carril.assignment", AssignmentMode::FORM)
            .default("auto").synonym("carril.assignment");
        /// How long a member with `group.protocol=consumer` may be silent before it is removed.
        session_timeout: Duration = ("consumer.session.timeout.ms", Form::int(Millis, 1))
            .default("45000").synonym("group.consumer.session.timeout.ms");
        /// How often such a member is told to send a heartbeat. It is told to hurry while
        /// partitions change hands.
        heartbeat_interval: Duration = ("consumer.heartbeat.interval.ms", Form::int(Millis, 1))
            .default("5000").synonym("group.consumer.heartbeat.interval.ms");
    }
}
