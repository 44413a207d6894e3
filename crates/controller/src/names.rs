//! The rules for topic names, which are also folder names.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_metadata::{INTERNAL_TOPICS, Image, Record};
use carril_wire::{ErrorCode, Refusal, is_name_character};

use crate::Draft;

/// Leaves room for a partition's suffix within a file name's 255 bytes.
const MAX_NAME_LENGTH: usize = 249;

/// Checks that a topic could have this name.
pub fn check_topic_name(name: &str) -> Result<(), Refusal> {
    let message = if let Some(illegal) = name.chars().find(|c| !is_name_character(*c)) {
        format!(
            "A topic name cannot contain {illegal:?}: use ASCII letters, digits, '.', '_', '-'."
        )
    } else if !(1..=MAX_NAME_LENGTH).contains(&name.len()) {
        format!("A topic name has 1 to {MAX_NAME_LENGTH} characters, not {}.", name.len())
    } else if matches!(name, "." | "..") {
        format!("A topic cannot be named {name:?}.")
    } else {
        return Ok(());
    };
    Err(Refusal::new(ErrorCode::InvalidTopicException, message))
}

impl Draft<'_> {
    /// Checks that a new topic can have this name.
    pub(crate) fn check_available(&mut self, name: &str) -> Result<(), Refusal> {
        check_topic_name(name)?;
        if self.image.topic_named(name).is_some() {
            let message = format!("Topic '{name}' already exists.");
            return Err(Refusal::new(ErrorCode::TopicAlreadyExists, message));
        }
        let spellings = self.spellings.get_or_insert_with(|| Spellings::of(&self.image));
        let Some(other) = spellings.look_alike(name) else { return Ok(()) };
        let message = format!(
            "Topic '{name}' collides with '{other}', as metric names do not tell '.' from '_': \
             choose another name."
        );
        Err(Refusal::new(ErrorCode::InvalidTopicException, message))
    }
}

/// The names that are taken, by what they look like in a metric.
pub(crate) struct Spellings(BTreeMap<String, Arc<str>>);

impl Spellings {
    /// Internal topics' names are taken from the start, or a look-alike could keep one from being
    /// made.
    fn of(image: &Image) -> Self {
        let names =
            image.topics().map(|topic| topic.name.clone()).chain(INTERNAL_TOPICS.map(Arc::from));
        Self(names.map(|name| (folded(&name), name)).collect())
    }

    /// Accounts for a record that is about to be applied to the image.
    pub fn follow(&mut self, image: &Image, record: &Record) {
        if let Record::TopicCreated(_, name) = record {
            self.0.insert(folded(name), name.as_str().into());
        } else if let Record::TopicDeleted(id) = record
            && let Some(topic) = image.topic(*id)
        {
            self.0.remove(&folded(&topic.name));
        }
    }

    fn look_alike(&self, name: &str) -> Option<&str> {
        self.0.get(&folded(name)).map(Arc::as_ref).filter(|other| *other != name)
    }
}

fn folded(name: &str) -> String {
    name.replace('.', "_")
}
