//! PLAIN (RFC 4616): one message, with the password itself.

use super::{Cause, text_of};

const MAX_MESSAGE_BYTES: usize = 16 << 10;

pub struct Plain<'a> {
    pub user: &'a str,
    pub password: &'a str,
}

impl<'a> Plain<'a> {
    pub fn parse(message: &'a [u8]) -> Result<Self, Cause> {
        let mut fields = text_of(message, MAX_MESSAGE_BYTES)?.split('\0');
        let [Some(wanted), Some(user), Some(password), None] = [(); 4].map(|()| fields.next())
        else {
            return Err(Cause::Malformed("PLAIN takes three fields, with a NUL between them"));
        };
        if user.is_empty() || password.is_empty() {
            return Err(Cause::Malformed("the user name or the password is empty"));
        }
        Cause::unless_same(user, Some(wanted).filter(|wanted| !wanted.is_empty()))?;
        Ok(Self { user, password })
    }
}
