//! Gathers a node's settings: flags beat `CARRIL_*` variables, which beat the TOML file.

mod consistency;
mod document;
mod encoding;
mod error;
mod file;
mod flags;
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
    let given = file.beneath(variables.settings).beneath(flags);
    let startup = Startup::new(given.values()).expect("each setting was checked when it was added");
    consistency::check(&startup.settings()).map_err(|conflict| given.blame(conflict))?;
    Ok(startup)
}

/// Checked settings, each with the place where the user gave it.
#[derive(Debug, Default)]
struct Given(BTreeMap<String, (String, Origin)>);

impl Given {
    fn add(&mut self, name: &str, value: &str, origin: Origin) -> Result<(), ConfigError> {
        Startup::check(name, value).map_err(|error| origin.error(error))?;
        if let Some((_, first)) = self.0.get(name) {
            return Err(origin.error(format!("{name} is already set by {first}: remove one")));
        }
        self.0.insert(name.to_owned(), (value.to_owned(), origin));
        Ok(())
    }

    /// A stronger source wins in whatever unit it gives a setting. Left to Kafka's rule, the file's
    /// `log.retention.ms` would beat a flag's `log.retention.hours`.
    fn beneath(mut self, stronger: Self) -> Self {
        let replaced: BTreeSet<_> =
            stronger.0.keys().map(|name| Startup::main_name(name)).collect();
        self.0.retain(|name, _| !replaced.contains(Startup::main_name(name)));
        self.0.extend(stronger.0);
        self
    }

    fn values(&self) -> BTreeMap<String, String> {
        self.0.iter().map(|(name, (value, _))| (name.clone(), value.clone())).collect()
    }

    fn blame(&self, conflict: consistency::Conflict) -> ConfigError {
        let given = conflict.settings.iter().find_map(|name| self.0.get(*name));
        let (_, origin) = given.expect("the defaults agree, so one of the settings was given");
        origin.error(conflict.problem)
    }
}
