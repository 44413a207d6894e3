//! Kafka's enumerations, each with its numbers on the wire and its names.
//!
//! They are stored by position, so a new variant goes last.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! terms {
    ($($(#[$doc:meta])* $term:ident { $($variant:ident = $code:literal $name:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $term {
            $($variant,)*
        }

        impl $term {
            pub const EACH: &[Self] = &[$(Self::$variant),*];

            /// Its number in Kafka's protocol.
            pub const fn code(self) -> i8 {
                match self {
                    $(Self::$variant => $code,)*
                }
            }

            pub fn from_code(code: i8) -> Option<Self> {
                Self::EACH.iter().copied().find(|term| term.code() == code)
            }

            /// As Kafka's tools print it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Ignores case, `_` and `-`.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::EACH.iter().copied().find(|term| letters(term.name()).eq(letters(name)))
            }
        }

        impl fmt::Display for $term {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    )*};
}

terms! {
    /// What an ACL is about. Those for delegation tokens and users are kept, but guard nothing.
    ResourceKind {
        Topic = 2 "TOPIC",
        Group = 3 "GROUP",
        Cluster = 4 "CLUSTER",
        TransactionalId = 5 "TRANSACTIONAL_ID",
        DelegationToken = 6 "DELEGATION_TOKEN",
        User = 7 "USER",
    }

    /// Whether an ACL names one resource, or all whose names begin alike.
    Pattern {
        Literal = 3 "LITERAL",
        Prefixed = 4 "PREFIXED",
    }

    Operation {
        All = 2 "ALL",
        Read = 3 "READ",
        Write = 4 "WRITE",
        Create = 5 "CREATE",
        Delete = 6 "DELETE",
        Alter = 7 "ALTER",
        Describe = 8 "DESCRIBE",
        ClusterAction = 9 "CLUSTER_ACTION",
        DescribeConfigs = 10 "DESCRIBE_CONFIGS",
        AlterConfigs = 11 "ALTER_CONFIGS",
        IdempotentWrite = 12 "IDEMPOTENT_WRITE",
        CreateTokens = 13 "CREATE_TOKENS",
        DescribeTokens = 14 "DESCRIBE_TOKENS",
        TwoPhaseCommit = 15 "TWO_PHASE_COMMIT",
    }

    Permission {
        Deny = 2 "DENY",
        Allow = 3 "ALLOW",
    }

    ScramMechanism {
        Sha256 = 1 "SCRAM-SHA-256",
        Sha512 = 2 "SCRAM-SHA-512",
    }
}

impl ScramMechanism {
    /// The length of its hash, and so of a salted password and of each key.
    pub const fn key_len(self) -> usize {
        match self {
            Self::Sha256 => 32,
            Self::Sha512 => 64,
        }
    }
}

fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_uppercase())
}
