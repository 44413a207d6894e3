//! The bytes with which nodes authenticate each other. Releases must agree on them.
//!
//! 1. The caller sends a [`Greeting`], and the other answers with its own.
//! 2. If both have TLS, they start it, and all that follows is inside.
//! 3. The caller sends a [`Testimony`], and the other answers with its own.
//!
//! A proof covers the speaker's role and both greetings. It is therefore good for one connection,
//! in one direction, to the address that the caller meant.

use std::io;

use carril_metadata::settings::PeerSecrets;
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// The broker's own handshake begins with another byte.
pub(super) const MAGIC: [u8; 4] = *b"\xa1CRL";
/// The bits of `has` and `demands`.
pub(super) const SECRET: u8 = 1;
pub(super) const TLS: u8 = 2;

type Proof = [u8; 32];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Greeting {
    pub has: u8,
    pub demands: u8,
    nonce: [u8; 32],
    /// The address that the caller dialed. It is empty in the answer.
    pub address: Vec<u8>,
}

/// What one side thinks of the other so far, and its own proofs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Testimony {
    pub verdict: u8,
    /// One for each secret. They are zero unless both sides have a secret and the verdict is good.
    pub proofs: [Proof; PeerSecrets::MAX],
}

#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Role {
    Caller = b'C',
    Called = b'A',
}

/// Both greetings of one connection.
pub(super) struct Transcript {
    pub caller: Greeting,
    pub called: Greeting,
}

impl Greeting {
    pub fn new(has: u8, demands: u8, address: &str) -> io::Result<Self> {
        let mut nonce = [0; 32];
        SystemRandom::new().fill(&mut nonce).map_err(|_| io::Error::other("no randomness"))?;
        Ok(Self { has, demands, nonce, address: Self::spell(address) })
    }

    pub fn spell(address: &str) -> Vec<u8> {
        address.to_ascii_lowercase().bytes().take(u8::MAX.into()).collect()
    }

    /// `None` if something else arrives.
    pub async fn read(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Option<Self>> {
        if stream.read_u32().await?.to_be_bytes() != MAGIC {
            return Ok(None);
        }
        let mut fixed = [0; 35];
        stream.read_exact(&mut fixed).await?;
        let [has, demands, nonce @ .., length] = fixed;
        let mut address = vec![0; length.into()];
        stream.read_exact(&mut address).await?;
        Ok(Some(Self { has, demands, nonce, address }))
    }

    pub fn bytes(&self) -> Vec<u8> {
        let length = [self.address.len() as u8];
        [&MAGIC[..], &[self.has, self.demands], &self.nonce, &length, &self.address].concat()
    }
}

impl Testimony {
    pub fn without_proofs(verdict: u8) -> Self {
        Self { verdict, proofs: Default::default() }
    }

    pub async fn read(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let mut testimony = Self::without_proofs(stream.read_u8().await?);
        stream.read_exact(testimony.proofs.as_flattened_mut()).await?;
        Ok(testimony)
    }

    pub async fn write(self, stream: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        stream.write_all(&[&[self.verdict], self.proofs.as_flattened()].concat()).await?;
        stream.flush().await
    }
}

impl Transcript {
    pub fn both_have(&self, means: u8) -> bool {
        self.caller.has & self.called.has & means != 0
    }

    pub fn prove(&self, speaker: Role, keys: &[hmac::Key]) -> [Proof; PeerSecrets::MAX] {
        let mut proofs = [Proof::default(); PeerSecrets::MAX];
        for (proof, key) in proofs.iter_mut().zip(keys) {
            proof.copy_from_slice(hmac::sign(key, &self.signed_by(speaker)).as_ref());
        }
        proofs
    }

    /// Whether the speaker knows one of our secrets.
    pub fn verify(&self, speaker: Role, keys: &[hmac::Key], proofs: &[Proof]) -> bool {
        let signed = self.signed_by(speaker);
        keys.iter().any(|key| proofs.iter().any(|proof| hmac::verify(key, &signed, proof).is_ok()))
    }

    fn signed_by(&self, speaker: Role) -> Vec<u8> {
        [vec![speaker as u8], self.caller.bytes(), self.called.bytes()].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(secrets: &[&str]) -> Vec<hmac::Key> {
        secrets.iter().map(|secret| hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes())).collect()
    }

    fn transcript() -> Transcript {
        let greeting = |address| Greeting::new(SECRET | TLS, SECRET, address).unwrap();
        Transcript { caller: greeting("A:1"), called: greeting("") }
    }

    #[tokio::test]
    async fn a_greeting_and_a_proof_keep_their_bytes() {
        let mut both = transcript();
        (both.caller.nonce, both.called.nonce) = ([7; 32], [8; 32]);
        let golden = [&b"\xa1CRL\x03\x01"[..], &[7; 32], b"\x03a:1"].concat();
        assert_eq!(both.caller.bytes(), golden);
        assert_eq!(Greeting::read(&mut &golden[..]).await.unwrap().as_ref(), Some(&both.caller));
        let (proofs, mut sent) = (both.prove(Role::Caller, &keys(&["k"])), Vec::new());
        Testimony { verdict: 9, proofs }.write(&mut sent).await.unwrap();
        assert_eq!(
            (sent.len(), &sent[..5], &sent[33..]),
            (65, &[9, 0x7e, 0x25, 0xcb, 0xfb][..], &[0; 32][..])
        );
    }

    #[test]
    fn one_secret_in_common_is_enough() {
        let both = transcript();
        let proofs = both.prove(Role::Caller, &keys(&["old", "new"]));
        let accepts = |secrets| both.verify(Role::Caller, &keys(secrets), &proofs);
        assert!(accepts(&["old"]) && accepts(&["newer", "new"]));
        assert!(!accepts(&["other"]) && !accepts(&[]));
    }

    #[test]
    fn a_proof_holds_for_one_role_on_one_connection() {
        let (both, keys) = (transcript(), keys(&["k"]));
        let proofs = both.prove(Role::Caller, &keys);
        assert!(!both.verify(Role::Called, &keys, &proofs));
        let changes: [fn(&mut Transcript); 4] = [
            |both| both.called = transcript().called,
            |both| both.caller = transcript().caller,
            |both| both.caller.address = b"b:1".to_vec(),
            |both| both.called.has = SECRET,
        ];
        for change in changes {
            let mut other = Transcript { caller: both.caller.clone(), called: both.called.clone() };
            change(&mut other);
            assert!(!other.verify(Role::Caller, &keys, &proofs));
        }
    }
}
