//! SCRAM (RFC 5802 and 7677): the client proves that it knows the password without sending it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use carril_metadata::access::{Credential, ScramMechanism};

use super::credential::{hash, numeral, random_key, same_secret, sign};
use super::gs2::{Header, unescape};
use super::{Account, Cause, text_of};

/// It also bounds what a connection holds between the two rounds.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// The client's first message.
pub struct ScramOpening {
    mechanism: ScramMechanism,
    user: String,
    header: String,
    bare: String,
    nonce: String,
}

/// An exchange that waits for the client's proof.
pub struct ScramChallenge {
    opening: ScramOpening,
    /// The client's, followed by ours.
    nonce: String,
    message: String,
    credential: Credential,
}

impl ScramOpening {
    pub fn parse(mechanism: ScramMechanism, message: &[u8]) -> Result<Self, Cause> {
        let (header, bare) = Header::split(text_of(message, MAX_MESSAGE_BYTES)?)?;
        if bare.starts_with("m=") {
            return Err(Cause::Unsupported("mandatory SCRAM extensions"));
        }
        let mut fields = bare.split(',');
        let user = unescape(take(&mut fields, "n=", "the user name is missing")?)?;
        let nonce = take(&mut fields, "r=", "the nonce is missing")?;
        if nonce.is_empty() || !nonce.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Cause::Malformed("the nonce is not printable"));
        }
        fields.try_for_each(check_extension)?;
        Cause::unless_same(&user, header.authorization_id.as_deref())?;
        let [header, bare, nonce] = [header.text, bare, nonce].map(str::to_owned);
        Ok(Self { mechanism, user, header, bare, nonce })
    }

    pub fn user(&self) -> &str {
        &self.user
    }

    pub fn mechanism(&self) -> ScramMechanism {
        self.mechanism
    }

    /// `server_nonce` is random, printable and without a comma.
    pub fn challenge(self, account: Account, server_nonce: &str) -> ScramChallenge {
        let (credential, nonce) = (account.credential, [&self.nonce, server_nonce].concat());
        let salt = STANDARD.encode(&credential.salt);
        let message = format!("r={nonce},s={salt},i={}", credential.iterations);
        ScramChallenge { opening: self, nonce, message, credential }
    }
}

impl ScramChallenge {
    /// Random digits for [`ScramOpening::challenge`].
    pub fn nonce() -> String {
        numeral(&random_key()).into_iter().map(char::from).collect()
    }

    pub fn message(&self) -> &[u8] {
        self.message.as_bytes()
    }

    pub fn opening(&self) -> &ScramOpening {
        &self.opening
    }

    /// Checks the client's proof, and gives the server's. `account` is looked up afresh, so that
    /// an exchange cannot outlast the password with which it began.
    pub fn finish(&self, message: &[u8], account: Account) -> Result<Vec<u8>, Cause> {
        let ScramOpening { mechanism, user, bare, .. } = &self.opening;
        let (unsigned, proof) = self.parse_reply(text_of(message, MAX_MESSAGE_BYTES)?)?;
        let signed = [bare, &self.message, unsigned].join(",");
        let Credential { stored_key, server_key, .. } = &account.credential;

        let signature = sign(*mechanism, stored_key, signed.as_bytes());
        let client_key: Vec<u8> =
            proof.iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
        let is_proved = same_secret(hash(*mechanism, &client_key).as_ref(), stored_key);
        let ours = STANDARD.encode(sign(*mechanism, server_key, signed.as_bytes()));
        match account.absence {
            Some(absence) => Err(absence),
            None if is_proved => Ok(format!("v={ours}").into_bytes()),
            None if account.credential.salt != self.credential.salt => {
                Err(Cause::CredentialChanged(user.as_str().into()))
            }
            None => Err(Cause::WrongPassword(user.as_str().into())),
        }
    }

    /// The part that the proof covers, and the proof.
    fn parse_reply<'a>(&self, reply: &'a str) -> Result<(&'a str, Vec<u8>), Cause> {
        let (unsigned, proof) =
            reply.rsplit_once(",p=").ok_or(Cause::Malformed("the proof is missing"))?;
        let mut fields = unsigned.split(',');
        let binding = take(&mut fields, "c=", "the channel binding is missing")?;
        // Some clients send the plain header's encoding whatever their authorization id.
        let is_plain = binding == "biws" && self.opening.header.starts_with('n');
        if !is_plain && binding != STANDARD.encode(&self.opening.header) {
            return Err(Cause::Malformed("the channel binding is not that of the first message"));
        }
        // Before 2.6.1, librdkafka puts its own nonce in front once more.
        let nonce = take(&mut fields, "r=", "the nonce is missing")?;
        if nonce != self.nonce && nonce.strip_prefix(&self.opening.nonce) != Some(&self.nonce) {
            return Err(Cause::Malformed("the nonce is not that of the challenge"));
        }
        fields.try_for_each(check_extension)?;
        match STANDARD.decode(proof) {
            Ok(proof) if proof.len() == self.opening.mechanism.key_len() => Ok((unsigned, proof)),
            _ => Err(Cause::Malformed("the proof is not base64 of the hash's length")),
        }
    }
}

fn take<'a>(
    fields: &mut impl Iterator<Item = &'a str>,
    prefix: &str,
    missing: &'static str,
) -> Result<&'a str, Cause> {
    fields.next().and_then(|field| field.strip_prefix(prefix)).ok_or(Cause::Malformed(missing))
}

/// Extensions are ignored. Kafka's have whole words for keys, where the RFC has one letter.
fn check_extension(field: &str) -> Result<(), Cause> {
    match field.split_once('=') {
        Some(("tokenauth", value)) if value.eq_ignore_ascii_case("true") => {
            Err(Cause::Unsupported("delegation tokens"))
        }
        Some(("m", _)) => Err(Cause::Unsupported("mandatory SCRAM extensions")),
        Some((key, _)) if !key.is_empty() && key.bytes().all(|b| b.is_ascii_alphabetic()) => Ok(()),
        _ => Err(Cause::Malformed("an extension is not KEY=VALUE")),
    }
}
