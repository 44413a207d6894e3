//! Every setting, defined once: the table feeds the typed structs, validation, DescribeConfigs and
//! the reference page.
//!
//! A value comes from the first of these that has one: the topic or group, the node's overrides, the
//! cluster's, the node's [`Startup`] settings, the built-in default.

mod alter;
mod definition;
mod describe;
mod endpoint;
mod error;
mod form;
mod layers;
mod reference;
mod secret;
mod startup;
mod table;
mod values;

pub use alter::{Edit, Operation, ResourceKind, apply_edits, check_overrides};
pub use describe::{
    Described, Synonym, describe_cluster_defaults, describe_group, describe_node, describe_topic,
};
pub use endpoint::{
    ClientAuth, Endpoint, HTTP_LISTENER, PEER_LISTENER, PeerProof, SaslMechanism, SecurityProtocol,
    TlsVersion,
};
pub use error::{Quoted, SettingError, closest};
pub use form::ValueType;
pub use layers::Source;
pub use reference::reference;
pub use secret::{PeerSecrets, Secret, without_secret};
pub use startup::Startup;
pub use table::{GroupSettings, Listening, SecuritySettings, Settings, TlsSettings, TopicSettings};
pub use values::{
    AssignmentMode, BalanceMode, CleanupPolicy, HotKeys, LogFormat, LogLevel, MigrationPolicy,
    Principals, Ratio, ReplicaSelector, ThrottledReplicas,
};
