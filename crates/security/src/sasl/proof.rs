//! The client's side of SCRAM, for Carril's own commands.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use carril_metadata::access::{Credential, ScramMechanism};

use super::credential::{credential_from_salted, salted, same_secret, sign};
use super::scram::ScramChallenge;

/// A client that has yet to prove its password.
pub struct ScramClient {
    mechanism: ScramMechanism,
    bare: String,
    nonce: String,
}

/// A client's last message, and what a server that knows the user must answer.
pub struct ScramProof {
    pub message: String,
    expected: String,
}

impl ScramClient {
    pub fn new(mechanism: ScramMechanism, user: &str) -> Self {
        Self::with_nonce(mechanism, user, ScramChallenge::nonce())
    }

    fn with_nonce(mechanism: ScramMechanism, user: &str, nonce: String) -> Self {
        let user = user.replace('=', "=3D").replace(',', "=2C");
        Self { mechanism, bare: format!("n={user},r={nonce}"), nonce }
    }

    pub fn opening(&self) -> String {
        format!("n,,{}", self.bare)
    }

    /// `None` if the challenge is not an answer to ours, or asks for so few iterations that the
    /// proof would be cheap to crack, or for more than Kafka allows. It takes milliseconds.
    pub fn prove(&self, challenge: &[u8], password: &str) -> Option<ScramProof> {
        let challenge = str::from_utf8(challenge).ok()?;
        let mut fields = challenge.split(',');
        let mut take = |prefix| fields.next()?.strip_prefix(prefix);
        let nonce = take("r=").filter(|nonce| nonce.starts_with(&self.nonce))?;
        let salt = STANDARD.decode(take("s=")?).ok()?;
        let iterations = take("i=")?.parse().ok().filter(|n| Credential::ITERATIONS.contains(n))?;

        let (mechanism, unsigned) = (self.mechanism, format!("c=biws,r={nonce}"));
        let signed = [&self.bare, challenge, &unsigned].join(",");
        let salted = salted(mechanism, password, &salt, iterations);
        let keys = credential_from_salted(mechanism, &salt, iterations, &salted);
        let client_key = sign(mechanism, &salted, b"Client Key");
        let signature = sign(mechanism, &keys.stored_key, signed.as_bytes());
        let proof: Vec<u8> =
            client_key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
        let theirs = sign(mechanism, &keys.server_key, signed.as_bytes());
        Some(ScramProof {
            message: format!("{unsigned},p={}", STANDARD.encode(proof)),
            expected: format!("v={}", STANDARD.encode(theirs)),
        })
    }
}

impl ScramProof {
    pub fn is_confirmed_by(&self, answer: &[u8]) -> bool {
        let verifier = answer.split(|byte| *byte == b',').next().unwrap_or_default();
        same_secret(verifier, self.expected.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHALLENGE: &str =
        "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096";

    fn client() -> ScramClient {
        ScramClient::with_nonce(ScramMechanism::Sha256, "user", "rOprNGfwEbeRWgbNEkqO".into())
    }

    #[test]
    fn the_example_of_rfc_7677_comes_out() {
        let proof = client().prove(CHALLENGE.as_bytes(), "pencil").unwrap();
        assert!(proof.message.ends_with(",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
        assert!(proof.is_confirmed_by(b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="));
        assert!(!proof.is_confirmed_by(b"v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="));
        assert!(!proof.is_confirmed_by(b""));
    }

    #[test]
    fn a_foreign_weak_or_endless_challenge_gets_no_proof() {
        for (from, to) in [("r=rO", "r=xx"), ("i=4096", "i=1"), ("i=4096", "i=4000000000")] {
            assert!(client().prove(CHALLENGE.replace(from, to).as_bytes(), "pencil").is_none());
        }
    }
}
