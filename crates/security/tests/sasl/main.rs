//! The mechanisms against the RFCs' examples, clients' quirks and damaged messages.

mod damage;
mod issuer;
mod messages;
mod scram;
mod tokens;
mod users;
