//! The header with which SCRAM and OAUTHBEARER open (RFC 5801, section 4).

use super::Cause;

pub(super) struct Header<'a> {
    /// As it was sent, both commas included.
    pub text: &'a str,
    pub authorization_id: Option<String>,
}

impl<'a> Header<'a> {
    /// The header, and what follows it.
    pub fn split(message: &'a str) -> Result<(Self, &'a str), Cause> {
        let missing = || Cause::Malformed("it does not start with a GS2 header");
        let (binding, rest) = message.split_once(',').ok_or_else(missing)?;
        let (id, rest) = rest.split_once(',').ok_or_else(missing)?;
        match binding {
            "n" | "y" => {}
            _ if binding.starts_with("p=") => return Err(Cause::Unsupported("channel bindings")),
            _ => return Err(missing()),
        }
        let authorization_id = match id.strip_prefix("a=") {
            Some("") => None,
            Some(name) => Some(unescape(name)?),
            None if id.is_empty() => None,
            None => return Err(missing()),
        };
        Ok((Self { text: &message[..message.len() - rest.len()], authorization_id }, rest))
    }
}

/// In a name, `=2C` stands for a comma and `=3D` for an equals sign.
pub(super) fn unescape(name: &str) -> Result<String, Cause> {
    if name.is_empty() || name.contains('\0') {
        return Err(Cause::Malformed("a name is empty or has a NUL"));
    }
    let mut pieces = name.split('=');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_at_checked(2) {
            Some(("2C", rest)) => plain.extend([",", rest]),
            Some(("3D", rest)) => plain.extend(["=", rest]),
            _ => return Err(Cause::Malformed("a name has an '=' that is not written as =3D")),
        }
    }
    Ok(plain)
}
