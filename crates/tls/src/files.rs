//! Reads PEM files, and says what is wrong with one. No message repeats what a file holds.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use carril_metadata::settings::TlsSettings;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{Error, RootCertStore};

use crate::date::Date;
use crate::der::Certificate;
use crate::suites;

/// A system's whole list of authorities is a twentieth of this.
const MAX_FILE_BYTES: u64 = 4 << 20;
const JKS_MAGIC: &[u8] = &[0xfe, 0xed, 0xfe, 0xed];
/// Both a PKCS12 store and a bare certificate begin like this.
const DER_MAGIC: &[u8] = &[0x30, 0x82];

const UTF16_MAGICS: [&[u8]; 2] = [&[0xff, 0xfe], &[0xfe, 0xff]];
const UNUSABLE_CERTIFICATE: &str = "begins with a certificate that is damaged, or is not of X.509 \
                                    version 3: issue one with a subjectAltName";
const UNUSABLE_KEY: &str =
    "has a key that cannot be used: give RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519";

/// Why TLS cannot be set up, and what to change.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("{path:?} {problem}")]
    File { path: PathBuf, problem: String },
    #[error("{0} is not set")]
    Unset(&'static str),
    #[error("ssl.principal.mapping.rules: {0}")]
    Rules(String),
    #[error("ssl.enabled.protocols is empty")]
    NoVersion,
    #[error("this system lists no certificate authorities: name a PEM file with those to trust")]
    NoSystemRoots,
}

/// A certificate with its key.
pub(crate) struct Identity {
    pub resolver: Arc<SingleCertAndKey>,
    pub validity: Range<Date>,
}

/// Differs whenever one of the files has been written or replaced, through a link too.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint([Option<(u64, u64, i64, i64)>; 3]);

impl Fingerprint {
    pub fn of(settings: &TlsSettings) -> Self {
        Self([&settings.keystore, &settings.key, &settings.truststore].map(|path| {
            let file = fs::metadata(path.as_ref()?).ok()?;
            Some((file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
        }))
    }
}

impl Identity {
    pub fn read(keystore: &Path, key_file: Option<&Path>) -> Result<Self, SetupError> {
        let (chain, key_file) = (certificates(keystore)?, key_file.unwrap_or(keystore));
        let unusable = || problem(keystore, UNUSABLE_CERTIFICATE);
        let validity = Certificate::parse(&chain[0]).ok_or_else(unusable)?.validity;
        let pair = CertifiedKey::from_der(chain, key(key_file)?, &suites::provider());
        let pair = pair.map_err(|error| match error {
            Error::InconsistentKeys(_) => problem(
                key_file,
                format!(
                    "has a key that does not match the first certificate in {keystore:?}: give the \
                     key that the certificate was issued for, and put its issuers after it"
                ),
            ),
            Error::InvalidCertificate(_) => unusable(),
            _ => problem(key_file, UNUSABLE_KEY),
        })?;
        Ok(Self { resolver: Arc::new(pair.into()), validity })
    }
}

pub(crate) fn roots(truststore: &Path) -> Result<Arc<RootCertStore>, SetupError> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(truststore)? {
        roots.add(certificate).map_err(|_| problem(truststore, "has a damaged certificate"))?;
    }
    Ok(Arc::new(roots))
}

pub(crate) fn system_roots() -> Result<Arc<RootCertStore>, SetupError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() { Err(SetupError::NoSystemRoots) } else { Ok(Arc::new(roots)) }
}

/// Whether one key is an authority in both trust stores.
pub fn share_an_authority(one: &Path, other: &Path) -> Result<bool, SetupError> {
    let (one, other) = (roots(one)?, roots(other)?);
    let mut keys = one.roots.iter().map(|root| &root.subject_public_key_info);
    Ok(keys.any(|key| other.roots.iter().any(|root| root.subject_public_key_info == *key)))
}

/// At least one.
fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, SetupError> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&pem(path)?).collect();
    match found {
        Ok(found) if found.is_empty() => Err(problem(path, "has no BEGIN CERTIFICATE line")),
        found => found.map_err(|_| damaged(path)),
    }
}

fn key(path: &Path) -> Result<PrivateKeyDer<'static>, SetupError> {
    let text = pem(path)?;
    let Some(found) = PrivateKeyDer::pem_slice_iter(&text).next() else {
        let advice = "has no private key: add it, or name its file in carril.ssl.key.location";
        return Err(problem(path, advice));
    };
    found.map_err(|_| damaged(path))
}

fn pem(path: &Path) -> Result<Vec<u8>, SetupError> {
    let bytes = read(path).map_err(|error| problem(path, format!("cannot be read: {error}")))?;
    let has = |word: &str| bytes.windows(word.len()).any(|window| window == word.as_bytes());
    let complaint = if bytes.starts_with(JKS_MAGIC) {
        "is a JKS store, not PEM: convert it with `keytool -importkeystore -deststoretype PKCS12`, \
         then `openssl pkcs12 -nodes`"
    } else if bytes.starts_with(DER_MAGIC) {
        "is PKCS12 or DER, not PEM: convert it with `openssl pkcs12 -nodes` or `openssl x509`"
    } else if UTF16_MAGICS.iter().any(|magic| bytes.starts_with(magic)) {
        "is UTF-16: save it as ASCII or UTF-8"
    } else if has("BEGIN ENCRYPTED PRIVATE KEY") || has("Proc-Type: 4,ENCRYPTED") {
        "has an encrypted key: decrypt it with `openssl pkey`"
    } else {
        return Ok(tidied(&bytes));
    };
    Err(problem(path, complaint))
}

/// The parser passes over a section, without a word, unless its BEGIN starts a line. Editors' marks,
/// indentation and `cat` of a file that has no last newline all put something before it.
fn tidied(pem: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(pem).replace('\u{feff}', "");
    let text = text.replace("----------BEGIN ", "-----\n-----BEGIN ");
    let lines = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty());
    lines.flat_map(|line| line.bytes().chain(*b"\n")).collect()
}

/// Opening a pipe would wait for its writer.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = fs::metadata(path)?;
    if !file.is_file() || file.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!(
            "it is not a file of at most {MAX_FILE_BYTES} bytes"
        )));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn damaged(path: &Path) -> SetupError {
    problem(path, "is damaged or cut short between a BEGIN and an END line")
}

fn problem(path: &Path, problem: impl Into<String>) -> SetupError {
    SetupError::File { path: path.to_owned(), problem: problem.into() }
}
