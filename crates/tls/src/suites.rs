//! The ciphers, signatures and versions that are offered.
//!
//! All come from ring, which has no post-quantum key exchange. rustls deprecates its ready-made
//! selection from ring for that reason, so the selection is made here.

use std::sync::{Arc, LazyLock};

use carril_metadata::settings::TlsVersion;
use ring::rand::{SecureRandom as _, SystemRandom};
use rustls::crypto::ring::{cipher_suite as suite, kx_group, sign};
use rustls::crypto::{
    CryptoProvider, GetRandomFailed, KeyProvider, SecureRandom, WebPkiSupportedAlgorithms,
};
use rustls::pki_types::{PrivateKeyDer, SignatureVerificationAlgorithm};
use rustls::sign::SigningKey;
use rustls::{SignatureScheme as Scheme, SupportedProtocolVersion, version};
use webpki::ring as check;

/// Under TLS 1.2 a scheme leaves the curve open; under 1.3 only the first of its checks counts.
static SIGNATURES: &[(Scheme, &[&dyn SignatureVerificationAlgorithm])] = &[
    (Scheme::ED25519, &[check::ED25519]),
    (Scheme::ECDSA_NISTP256_SHA256, &[check::ECDSA_P256_SHA256, check::ECDSA_P384_SHA256]),
    (Scheme::ECDSA_NISTP384_SHA384, &[check::ECDSA_P384_SHA384, check::ECDSA_P256_SHA384]),
    (Scheme::RSA_PSS_SHA256, &[check::RSA_PSS_2048_8192_SHA256_LEGACY_KEY]),
    (Scheme::RSA_PSS_SHA384, &[check::RSA_PSS_2048_8192_SHA384_LEGACY_KEY]),
    (Scheme::RSA_PSS_SHA512, &[check::RSA_PSS_2048_8192_SHA512_LEGACY_KEY]),
    (Scheme::RSA_PKCS1_SHA256, &[check::RSA_PKCS1_2048_8192_SHA256]),
    (Scheme::RSA_PKCS1_SHA384, &[check::RSA_PKCS1_2048_8192_SHA384]),
    (Scheme::RSA_PKCS1_SHA512, &[check::RSA_PKCS1_2048_8192_SHA512]),
];

/// AES-128-GCM comes first, because processors make it the cheapest.
static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    Arc::new(CryptoProvider {
        cipher_suites: vec![
            suite::TLS13_AES_128_GCM_SHA256,
            suite::TLS13_AES_256_GCM_SHA384,
            suite::TLS13_CHACHA20_POLY1305_SHA256,
            suite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
            suite::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
            suite::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
            suite::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
            suite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
            suite::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
        ],
        // Clients send a share for X25519 unasked; any other choice costs a round trip.
        kx_groups: vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1],
        signature_verification_algorithms: WebPkiSupportedAlgorithms {
            all: webpki::ALL_VERIFICATION_ALGS,
            mapping: SIGNATURES,
        },
        secure_random: &ByRing,
        key_provider: &ByRing,
    })
});

#[derive(Debug)]
struct ByRing;

impl SecureRandom for ByRing {
    fn fill(&self, bytes: &mut [u8]) -> Result<(), GetRandomFailed> {
        SystemRandom::new().fill(bytes).or(Err(GetRandomFailed))
    }
}

impl KeyProvider for ByRing {
    fn load_private_key(
        &self,
        key: PrivateKeyDer<'static>,
    ) -> Result<Arc<dyn SigningKey>, rustls::Error> {
        sign::any_supported_type(&key)
    }
}

pub(crate) fn provider() -> Arc<CryptoProvider> {
    PROVIDER.clone()
}

pub(crate) fn versions(enabled: &[TlsVersion]) -> Vec<&'static SupportedProtocolVersion> {
    let version = |enabled: &TlsVersion| match enabled {
        TlsVersion::V1_2 => &version::TLS12,
        TlsVersion::V1_3 => &version::TLS13,
    };
    enabled.iter().map(version).collect()
}
