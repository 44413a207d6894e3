//! The flags that every remote command has, and the variables that stand in for them.
//!
//! No flag takes a secret itself, because every user of a machine can see a command's arguments.

use std::net::IpAddr;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use carril_metadata::Address;
use carril_metadata::settings::{Startup, TlsSettings};
use carril_tls::Connector;
use clap::Args;
use hyper::header::HeaderValue;

use super::{RemoteError, terminal};

/// The two that `carril serve` reads, so that a command beside a node finds it.
const ADDRESS_VARIABLES: [&str; 2] = ["CARRIL_HTTP", "CARRIL_HTTP_LISTENER"];
/// `carril serve` reads this one too.
const TLS_VARIABLE: &str = "CARRIL_HTTP_TLS";
pub(super) const HEADING: &str = "Connection";

#[derive(Debug, Args)]
pub struct RemoteArgs {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Ask the node with this HTTP address [default: CARRIL_HTTP, or 127.0.0.1:9192]
    #[arg(long, value_name = "[https://]HOST:PORT", global = true, help_heading = HEADING)]
    http: Option<String>,
    #[command(flatten)]
    login: LoginArgs,
}

/// Whom to trust and who we are, on the HTTP port and on a Kafka listener alike.
#[derive(Debug, Args)]
pub(super) struct LoginArgs {
    /// Log in as this user [default: CARRIL_CLIENT_USER]
    #[arg(long, value_name = "NAME", global = true, help_heading = HEADING)]
    user: Option<String>,
    /// Read that user's password here [default: CARRIL_CLIENT_PASSWORD[_FILE], or a prompt]
    #[arg(long, value_name = "FILE", global = true, help_heading = HEADING)]
    password_file: Option<PathBuf>,
    /// Log in with the JWT in this file [default: CARRIL_CLIENT_TOKEN[_FILE]]
    #[arg(long, value_name = "FILE", global = true, help_heading = HEADING)]
    #[arg(conflicts_with_all = ["user", "password_file"])]
    token_file: Option<PathBuf>,
    /// Trust these authorities and not the system's [default: CARRIL_CLIENT_CA_FILE]
    #[arg(long, value_name = "PEM", global = true, help_heading = HEADING)]
    ca_file: Option<PathBuf>,
    /// Show this client certificate [default: CARRIL_CLIENT_CERT_FILE]
    #[arg(long, value_name = "PEM", global = true, help_heading = HEADING)]
    cert_file: Option<PathBuf>,
    /// Its key, if that is not in the same file [default: CARRIL_CLIENT_KEY_FILE]
    #[arg(long, value_name = "PEM", global = true, help_heading = HEADING)]
    key_file: Option<PathBuf>,
    /// Expect this name in the node's certificate [default: CARRIL_CLIENT_SERVER_NAME, or HOST]
    #[arg(long, value_name = "NAME", global = true, help_heading = HEADING)]
    server_name: Option<String>,
}

/// Where a node is, and how to speak to it.
pub(super) struct Target {
    pub address: Address,
    pub tls: Option<Tls>,
}

pub(super) struct Tls {
    pub connector: Connector,
    pub server_name: String,
}

pub(super) enum Secret {
    Password { user: String, password: String },
    Token(String),
}

impl RemoteArgs {
    /// Without a scheme, anything that only TLS needs asks for it.
    pub(super) fn target(&self) -> Result<Target, RemoteError> {
        let ((address, has_tls), files) = (self.address()?, self.login.tls_files()?);
        let is_served = variable(TLS_VARIABLE).is_some_and(|it| it.eq_ignore_ascii_case("true"));
        if !has_tls.unwrap_or(is_served || self.login.implies_tls()?) {
            return Ok(Target { address, tls: None });
        }
        let connector = Connector::open(&files)?;
        let server_name = self.login.server_name().unwrap_or(address.host.clone());
        Ok(Target { address, tls: Some(Tls { connector, server_name }) })
    }

    pub(super) fn authorization(&self) -> Result<Option<HeaderValue>, RemoteError> {
        let text = match self.login.secret()? {
            None => return Ok(None),
            Some(Secret::Token(token)) => format!("Bearer {token}"),
            Some(Secret::Password { user, .. }) if user.contains(':') => {
                let message = "HTTP cannot carry a user name with a colon";
                return Err(RemoteError::Usage(message.into()));
            }
            Some(Secret::Password { user, password }) => {
                format!("Basic {}", STANDARD.encode(format!("{user}:{password}")))
            }
        };
        let garbled = |_| RemoteError::Usage("the token has characters that no JWT has".into());
        let mut value = HeaderValue::try_from(text).map_err(garbled)?;
        value.set_sensitive(true);
        Ok(Some(value))
    }

    /// With whether its scheme asks for TLS, if it has one.
    fn address(&self) -> Result<(Address, Option<bool>), RemoteError> {
        let flag = self.http.clone().map(|text| ("--http", text));
        let set = |name| Some((name, variable(name)?));
        let Some((origin, text)) = flag.or_else(|| ADDRESS_VARIABLES.into_iter().find_map(set))
        else {
            return Ok((reachable(Startup::default().settings().http_listener), None));
        };
        let unreadable = || RemoteError::BadAddress { origin, text: without_login(&text) };
        let (address, has_tls) = parse(&text).ok_or_else(unreadable)?;
        Ok((reachable(address), has_tls))
    }
}

impl LoginArgs {
    /// A flag for one way to log in beats the variables of the other. May prompt for a password.
    pub fn secret(&self) -> Result<Option<Secret>, RemoteError> {
        let wants_password = self.user.is_some() || self.password_file.is_some();
        let token = if wants_password { None } else { secret(&self.token_file, "TOKEN")? };
        match (token, given(&self.user, "USER")) {
            (Some(token), _) => Ok(Some(Secret::Token(token.trim().into()))),
            (None, Some(user)) => {
                let stored = secret(&self.password_file, "PASSWORD")?;
                let password = stored.map_or_else(|| terminal::own_password(&user), Ok)?;
                Ok(Some(Secret::Password { user, password }))
            }
            (None, None) if wants_password => {
                let message = "--password-file holds your own password, and needs --user";
                Err(RemoteError::Usage(message.into()))
            }
            (None, None) => Ok(None),
        }
    }

    pub fn tls_files(&self) -> Result<TlsSettings, RemoteError> {
        let files = TlsSettings {
            truststore: given(&self.ca_file, "CA_FILE"),
            keystore: given(&self.cert_file, "CERT_FILE"),
            key: given(&self.key_file, "KEY_FILE"),
            ..TlsSettings::default()
        };
        if files.key.is_some() && files.keystore.is_none() {
            return Err(RemoteError::Usage("a key needs its certificate: add --cert-file".into()));
        }
        Ok(files)
    }

    pub fn server_name(&self) -> Option<String> {
        given(&self.server_name, "SERVER_NAME")
    }

    /// Whether anything is given that only TLS needs.
    pub fn implies_tls(&self) -> Result<bool, RemoteError> {
        let TlsSettings { truststore, keystore, .. } = self.tls_files()?;
        Ok(truststore.is_some() || keystore.is_some() || self.server_name().is_some())
    }
}

/// A URL may leave its port out, as that of a proxy does.
fn parse(text: &str) -> Option<(Address, Option<bool>)> {
    let Some((scheme, rest)) = text.split_once("://") else {
        return Some((text.parse().ok()?, None));
    };
    let (has_tls, port) = match scheme.to_ascii_lowercase().as_str() {
        "https" => (true, 443),
        "http" => (false, 80),
        _ => return None,
    };
    let rest = rest.strip_suffix('/').unwrap_or(rest);
    let address = rest.parse().or_else(|_| format!("{rest}:{port}").parse()).ok()?;
    Some((address, Some(has_tls)))
}

/// An address for a message. What stands before an @ may be a password.
pub(super) fn without_login(text: &str) -> String {
    text.rsplit_once('@').map_or(text.to_owned(), |(_, rest)| format!("...@{rest}"))
}

/// A node that listens on every interface is reached over loopback.
pub(super) fn reachable(address: Address) -> Address {
    let host = match address.host.parse() {
        Ok(IpAddr::V6(ip)) if ip.is_unspecified() => "::1",
        Ok(IpAddr::V4(ip)) if ip.is_unspecified() => "127.0.0.1",
        _ if address.host.is_empty() => "127.0.0.1",
        _ => return address,
    };
    Address { host: host.to_owned(), ..address }
}

/// From the flag's file, else from the variable, else from the file in `VARIABLE_FILE`.
fn secret(flag: &Option<PathBuf>, name: &str) -> Result<Option<String>, RemoteError> {
    if let (None, Some(secret)) = (flag, given(&None, name)) {
        return Ok(Some(secret));
    }
    given(flag, &format!("{name}_FILE")).map(|path| terminal::secret_in(&path)).transpose()
}

/// The prefix keeps these variables apart from the settings, which `carril serve` reads.
pub(super) fn given<T: Clone + From<String>>(flag: &Option<T>, name: &str) -> Option<T> {
    flag.clone().or_else(|| variable(&format!("CARRIL_CLIENT_{name}")).map(T::from))
}

/// An empty variable counts as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn an_address_may_be_a_url_of_nothing_more() {
        let read = |text| parse(text).map(|(address, has_tls)| format!("{address} {has_tls:?}"));
        assert_eq!(read("a:1").unwrap(), "a:1 None");
        assert_eq!(read("HTTP://[::1]:1/").unwrap(), "[::1]:1 Some(false)");
        assert_eq!(read("https://a.test").unwrap(), "a.test:443 Some(true)");
        for text in ["a", "ftp://a:1", "https://a:1/api", "https://u:p@a:1", "https://a:x"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
