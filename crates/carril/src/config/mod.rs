//! Gathers a node's settings: flags beat `CARRIL_*` variables, which beat the TOML file.

mod consistency;
mod document;
pub(crate) mod encoding;
mod error;
mod file;
mod flags;
mod secrets;
mod security;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use carril_metadata::settings::Startup;

pub use self::error::ConfigError;
use self::error::Origin;
use crate::cli::ServeArgs;

/// Reads and checks every source. `environment` is the process's, as from `std::env::vars_os`.
pub fn load(
    args: &ServeArgs,
    environment: impl IntoIterator<Item = (OsString, OsString)>,
) -> Result<Startup, ConfigError> {
    let flags = flags::read(args)?;
    let variables = variables::read(environment)?;
    let path = args.config.as_ref().or(variables.config.as_ref());
    let file = path.map(|path| file::read(path)).transpose()?.unwrap_or_default();
    let mut given = file.beneath(variables.settings).beneath(flags);
    secrets::read(&mut given)?;
    let startup = Startup::new(given.values()).expect("each setting was checked when it was added");
    let settings = startup.settings();
    consistency::check(&settings)
        .and_then(|()| given.0.keys().try_for_each(|name| security::check_prefix(&settings, name)))
        .map_err(|conflict| given.blame(conflict))?;
    Ok(startup)
}

/// Checked settings, each with the place where the user gave it. Some are secret.
#[derive(Default)]
struct Given(BTreeMap<String, (String, Origin)>);

impl Given {
    fn add(&mut self, name: &str, value: &str, origin: Origin) -> Result<(), ConfigError> {
        Startup::check(name, value).map_err(|error| origin.error(error))?;
        let name = &match Startup::split_listener(name) {
            Some((listener, setting)) => Startup::for_listener(&listener, setting),
            None => name.to_owned(),
        };
        if let Some((_, first)) = self.0.get(name) {
            return Err(origin.error(format!("{name} is already set by {first}: remove one")));
        }
        self.0.insert(name.to_owned(), (value.to_owned(), origin));
        Ok(())
    }

    /// A stronger source wins in whatever unit it gives a setting. Left to Kafka's rule, the file's
    /// `log.retention.ms` would beat a flag's `log.retention.hours`.
    fn beneath(mut self, stronger: Self) -> Self {
        let main_name = |name: &String| secrets::main_name(Startup::main_name(name)).to_owned();
        let replaced: BTreeSet<_> = stronger.0.keys().map(main_name).collect();
        self.0.retain(|name, _| !replaced.contains(&main_name(name)));
        self.0.extend(stronger.0);
        self
    }

    fn values(&self) -> BTreeMap<String, String> {
        self.0.iter().map(|(name, (value, _))| (name.clone(), value.clone())).collect()
    }

    fn blame(&self, conflict: consistency::Conflict) -> ConfigError {
        let given = conflict.settings.iter().find_map(|name| self.0.get(name));
        let (_, origin) = given.expect("the defaults agree, so one of the settings was given");
        origin.error(conflict.problem)
    }
}
