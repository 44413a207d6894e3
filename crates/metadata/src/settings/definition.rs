//! One row of the table of settings.

use std::borrow::Cow;

use super::error::SettingError;
use super::form::{Form, Unit};
use super::values::Value;

/// The longest string that the protocol's older versions can carry.
const MAX_VALUE_BYTES: usize = i16::MAX as usize;

/// When a setting can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Changes {
    AtStart,
    AtRunTime,
    /// At run time too, but then only for all nodes at once, because they must agree on it.
    ForAllNodes,
}

/// Whether this broker acts on a setting, or only accepts it because Kafka's users give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Applied,
    None,
}

/// The node settings that give a topic or group setting its default.
#[derive(Clone, Copy, Debug)]
pub(super) struct Synonyms {
    pub name: &'static str,
    pub changes: Changes,
    /// The same in coarser units. They count only where the names before them are not set.
    pub coarser: &'static [(&'static str, Unit)],
}

impl Synonyms {
    /// The strongest first.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        [self.name].into_iter().chain(self.coarser.iter().map(|(name, _)| *name))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Definition {
    pub name: &'static str,
    pub form: Form,
    /// Whether the type of the setting's field can hold a text of the right form.
    pub fits: fn(&str, Unit) -> bool,
    pub default: Option<&'static str>,
    pub changes: Changes,
    pub effect: Effect,
    pub description: Cow<'static, str>,
    pub synonyms: Option<Synonyms>,
}

impl Definition {
    /// A setting that is read as a `T` and can change at run time.
    pub fn new<T: Value>(name: &'static str, form: Form, description: &'static str) -> Self {
        Self {
            name,
            form,
            fits: |text, unit| T::read(text, unit).is_some(),
            default: None,
            changes: Changes::AtRunTime,
            effect: Effect::Applied,
            description: description.trim().into(),
            synonyms: None,
        }
    }

    pub fn without_effect(name: &'static str, form: Form, description: &'static str) -> Self {
        Self { effect: Effect::None, ..Self::new::<String>(name, form, description) }
    }

    pub fn default(self, value: &'static str) -> Self {
        Self { default: Some(value), ..self }
    }

    pub fn read_only(self) -> Self {
        Self { changes: Changes::AtStart, ..self }
    }

    pub fn cluster_wide(self) -> Self {
        Self { changes: Changes::ForAllNodes, ..self }
    }

    pub fn synonym(self, name: &'static str) -> Self {
        self.synonyms(name, &[])
    }

    pub fn synonyms(self, name: &'static str, coarser: &'static [(&'static str, Unit)]) -> Self {
        Self { synonyms: Some(Synonyms { name, changes: Changes::AtRunTime, coarser }), ..self }
    }

    pub fn cluster_wide_synonym(self, name: &'static str) -> Self {
        let synonyms = Synonyms { name, changes: Changes::ForAllNodes, coarser: &[] };
        Self { synonyms: Some(synonyms), ..self }
    }

    /// The node settings that the synonyms of this setting of an `owner` stand for.
    pub fn node_synonyms(&self, owner: &str) -> Vec<Self> {
        let Some(Synonyms { name, changes, coarser }) = self.synonyms else { return Vec::new() };
        let purpose = format!("The default of the {owner} setting `{}`", self.name);
        let scaled = coarser.iter().map(|&(coarse, unit)| Self {
            name: coarse,
            form: self.form.counted_in(unit),
            default: None,
            changes: Changes::AtStart,
            description: format!("{purpose}, unless `{name}` is set.").into(),
            synonyms: None,
            ..self.clone()
        });
        let main =
            Self { name, changes, description: format!("{purpose}.").into(), ..self.clone() };
        [main].into_iter().chain(scaled).collect()
    }

    pub fn documentation(&self) -> Cow<'_, str> {
        match self.effect {
            Effect::Applied => Cow::from(&*self.description),
            Effect::None => {
                format!("Has no effect here. {}", self.description).trim().to_owned().into()
            }
        }
    }

    /// The spelling of `text` that is read and shown, if it is a value of this setting.
    pub fn canonical<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        self.form.canonical(text).filter(|text| (self.fits)(text, self.form.unit()))
    }

    pub fn check(&self, text: &str) -> Result<(), SettingError> {
        let expected = if text.len() > MAX_VALUE_BYTES {
            format!("at most {MAX_VALUE_BYTES} bytes")
        } else if self.canonical(text).is_none() {
            self.form.to_string()
        } else {
            return Ok(());
        };
        if self.form.is_secret() {
            return Err(SettingError::BadSecret { name: self.name, expected });
        }
        Err(SettingError::BadValue { name: self.name, value: text.to_owned(), expected })
    }
}
