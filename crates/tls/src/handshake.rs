//! Why a handshake failed, in words that an operator can act on.

use std::io::{self, ErrorKind};

use carril_metadata::settings::Quoted;
use rustls::{AlertDescription as Alert, CertificateError, Error, InvalidMessage};

use crate::date::Date;

/// "It" is the other end.
#[derive(Debug, thiserror::Error)]
pub enum HandshakeError {
    #[error("it closed the connection during the TLS handshake")]
    HungUp,
    #[error("{}", explain(.0))]
    Tls(#[from] Error),
    #[error("ssl.principal.mapping.rules gives no user name to its certificate, {}", Quoted(.0))]
    Nameless(String),
    #[error("{} is not a name that a certificate can have", Quoted(.0))]
    BadHost(String),
    #[error("{0}")]
    Io(io::Error),
}

impl HandshakeError {
    /// Whether the other end left without a word, as a check for an open port does.
    pub fn is_hang_up(&self) -> bool {
        matches!(self, Self::HungUp)
    }
}

impl From<io::Error> for HandshakeError {
    fn from(error: io::Error) -> Self {
        match (error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()), error.kind()) {
            (Some(tls), _) => Self::Tls(tls.clone()),
            (_, ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) => {
                Self::HungUp
            }
            _ => Self::Io(error),
        }
    }
}

impl From<HandshakeError> for io::Error {
    fn from(error: HandshakeError) -> Self {
        Self::new(ErrorKind::InvalidData, error)
    }
}

fn explain(error: &Error) -> String {
    match error {
        Error::InvalidMessage(
            InvalidMessage::InvalidContentType | InvalidMessage::UnknownProtocolVersion,
        ) => "it sent plaintext where TLS was expected".into(),
        Error::NoCertificatesPresented => "it showed no certificate, and one is required".into(),
        Error::InvalidCertificate(error) => format!("its certificate {}", fault(error)),
        Error::AlertReceived(alert) => complaint(*alert),
        Error::PeerIncompatible(why) => {
            format!("it has no TLS version or cipher in common with this side ({why:?})")
        }
        _ => format!("TLS failed: {error}"),
    }
}

fn fault(error: &CertificateError) -> String {
    match error {
        CertificateError::ExpiredContext { not_after, .. } => {
            format!("expired on {}", Date::from(*not_after))
        }
        CertificateError::NotValidYetContext { not_before, .. } => {
            format!("is not valid until {}: check the clocks", Date::from(*not_before))
        }
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "is untrusted: no authority in the trust store issued it".into()
        }
        CertificateError::NotValidForNameContext { expected, .. } => {
            format!("does not have {} as a subjectAltName", expected.to_str())
        }
        CertificateError::InvalidPurposeContext { required, .. } => {
            format!("has an extendedKeyUsage without {required}")
        }
        CertificateError::Other(cause) => format!(
            "is refused ({cause}): it must be of X.509 version 3, and not itself an authority"
        ),
        _ => format!("is refused: {error}"),
    }
}

fn complaint(alert: Alert) -> String {
    let complaint = match alert {
        Alert::CertificateExpired => "says that this side's certificate has expired",
        Alert::UnknownCA => "does not trust the authority behind this side's certificate",
        Alert::BadCertificate
        | Alert::CertificateUnknown
        | Alert::UnsupportedCertificate
        | Alert::DecryptError => {
            "refused this side's certificate as untrusted, expired, or for another host name"
        }
        Alert::CertificateRequired => "requires a certificate",
        Alert::ProtocolVersion => "has no TLS version in common with this side",
        _ => return format!("it ended TLS with the alert {alert:?}"),
    };
    format!("it {complaint}")
}
