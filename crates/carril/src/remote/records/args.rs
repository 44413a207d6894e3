//! The flags that say how to reach a Kafka listener.

use std::time::Duration;

use carril_client::{Login, Options, Tls};
use carril_metadata::Address;
use carril_metadata::settings::SaslMechanism;
use carril_tls::Connector;
use clap::{Args, value_parser};

use crate::hosts::is_loopback;
use crate::printing::warn;
use crate::remote::RemoteError;
use crate::remote::args::{HEADING, LoginArgs, Secret, given, reachable, variable, without_login};

/// The two that `carril serve` reads, so that a command beside a node finds it.
const LISTENER_VARIABLES: [&str; 2] = ["CARRIL_LISTEN", "CARRIL_LISTENERS"];
const LOCAL_NODE: &str = "localhost:9092";

#[derive(Debug, Args)]
pub(super) struct KafkaArgs {
    /// Find the cluster through these nodes [default: CARRIL_CLIENT_BOOTSTRAP, or localhost:9092]
    #[arg(long, short, value_name = "[SSL://]HOST:PORT,...", help_heading = HEADING)]
    bootstrap: Option<String>,
    /// Use TLS, as SSL:// and any flag about certificates also do
    #[arg(long, help_heading = HEADING)]
    tls: bool,
    #[command(flatten)]
    login: LoginArgs,
    /// How to prove the password: SCRAM-SHA-256, SCRAM-SHA-512 or PLAIN
    /// [default: CARRIL_CLIENT_MECHANISM, or SCRAM-SHA-256]
    #[arg(long, value_name = "NAME", help_heading = HEADING, conflicts_with = "token_file")]
    mechanism: Option<String>,
    /// Give up when a node or a leader has been missing for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 60, help_heading = HEADING)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    timeout: u32,
}

impl KafkaArgs {
    /// May prompt for a password.
    pub fn options(&self, client_id: &str) -> Result<Options, RemoteError> {
        let ((bootstrap, has_scheme), login) = (self.bootstrap()?, self.login()?);
        let (files, server_name) = (self.login.tls_files()?, self.login.server_name());
        let tls = match self.tls || has_scheme || self.login.implies_tls()? {
            true => Some(Tls { connector: Connector::open(&files)?, server_name }),
            false => None,
        };
        let is_bare = |login: &Login| {
            matches!(login.mechanism, SaslMechanism::Plain | SaslMechanism::OAuthBearer)
        };
        if let Some(far) = bootstrap.iter().find(|address| !is_loopback(&address.host))
            && tls.is_none()
            && login.as_ref().is_some_and(is_bare)
        {
            warn(format_args!("your login goes to {far} unencrypted"));
        }
        let patience = Duration::from_secs(self.timeout.into());
        Ok(Options { bootstrap, tls, login, client_id: client_id.into(), patience })
    }

    /// With whether a scheme asks for TLS.
    fn bootstrap(&self) -> Result<(Vec<Address>, bool), RemoteError> {
        let local = || {
            let listeners = LISTENER_VARIABLES.into_iter().find_map(variable)?;
            listeners.split(',').next().map(str::to_owned)
        };
        let text = given(&self.bootstrap, "BOOTSTRAP").or_else(local);
        let text = text.as_deref().unwrap_or(LOCAL_NODE);
        parse(text).ok_or_else(|| {
            let text = without_login(text);
            RemoteError::Usage(format!(
                "--bootstrap: expected HOST:PORT of a Kafka listener, such as {LOCAL_NODE}, but got {text:?}"
            ))
        })
    }

    fn login(&self) -> Result<Option<Login>, RemoteError> {
        let mechanism = self.mechanism()?;
        match self.login.secret()? {
            Some(Secret::Password { user, password }) => {
                Ok(Some(Login { mechanism, user, secret: password }))
            }
            Some(Secret::Token(secret)) => Ok(Some(Login {
                mechanism: SaslMechanism::OAuthBearer,
                user: String::new(),
                secret,
            })),
            None if self.mechanism.is_some() => {
                Err(RemoteError::Usage("--mechanism needs --user".into()))
            }
            None => Ok(None),
        }
    }

    fn mechanism(&self) -> Result<SaslMechanism, RemoteError> {
        let Some(name) = given(&self.mechanism, "MECHANISM") else {
            return Ok(SaslMechanism::ScramSha256);
        };
        let mechanism = SaslMechanism::named(&name.to_ascii_uppercase());
        mechanism.filter(|it| *it != SaslMechanism::OAuthBearer).ok_or_else(|| {
            RemoteError::Usage(format!(
                "--mechanism: expected SCRAM-SHA-256, SCRAM-SHA-512 or PLAIN, but got {name:?}; \
                 for OAUTHBEARER pass --token-file"
            ))
        })
    }
}

/// A scheme is a listener's name, as in `--listen`.
fn parse(text: &str) -> Option<(Vec<Address>, bool)> {
    let (mut addresses, mut has_tls) = (Vec::new(), false);
    for item in text.split(',') {
        let (scheme, address) = item.trim().split_once("://").unwrap_or(("", item));
        match scheme.to_ascii_uppercase().as_str() {
            "HTTP" | "HTTPS" => return None,
            scheme => has_tls |= matches!(scheme, "SSL" | "SASL_SSL"),
        }
        addresses.push(reachable(address.parse().ok()?));
    }
    Some((addresses, has_tls))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_list_may_name_its_listeners() {
        let read = |text| {
            let (addresses, has_tls) = parse(text)?;
            Some((Vec::from_iter(addresses.iter().map(ToString::to_string)).join(" "), has_tls))
        };
        assert_eq!(read("a:1, [::1]:2"), Some(("a:1 [::1]:2".into(), false)));
        assert_eq!(read("sasl_ssl://:1"), Some(("127.0.0.1:1".into(), true)));
        for text in ["", "a", "a:1,", "https://a:1", "u:p@a:1"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
