//! The rules for topic names, which are also folder names.

use carril_metadata::Image;
use carril_wire::{ErrorCode, Refusal};

/// Leaves room for a partition's suffix within a file name's 255 bytes.
const MAX_NAME_LENGTH: usize = 249;

/// Checks that a topic could have this name.
pub fn check_topic_name(name: &str) -> Result<(), Refusal> {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let message = if let Some(illegal) = name.chars().find(|c| !is_legal(*c)) {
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

/// Checks that a new topic can have this name.
pub(crate) fn check_available(image: &Image, name: &str) -> Result<(), Refusal> {
    check_topic_name(name)?;
    if image.topic_named(name).is_some() {
        let message = format!("Topic '{name}' already exists.");
        return Err(Refusal::new(ErrorCode::TopicAlreadyExists, message));
    }
    let Some(other) = collision(image, name) else { return Ok(()) };
    let message = format!(
        "Topic '{name}' collides with '{other}', as metric names do not tell '.' from '_': choose \
         another name."
    );
    Err(Refusal::new(ErrorCode::InvalidTopicException, message))
}

/// The offsets topic's name is taken from the start, or a look-alike could keep it from being made.
fn collision<'a>(image: &'a Image, name: &str) -> Option<&'a str> {
    if !name.contains(['.', '_']) {
        return None;
    }
    let fold = |byte| if byte == b'.' { b'_' } else { byte };
    let mut taken =
        image.topics().map(|topic| &*topic.name).chain([carril_metadata::OFFSETS_TOPIC]);
    taken.find(|other| {
        other.len() == name.len()
            && *other != name
            && other.bytes().map(fold).eq(name.bytes().map(fold))
    })
}
