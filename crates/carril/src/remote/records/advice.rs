//! Adds to a client's error what to do about it, and gives it an exit code.

use carril_client::{Error, Fault, Options};
use carril_wire::ErrorCode;

use crate::exit::{Failure, Status};

pub(super) fn explain(error: &Error, options: &Options) -> Failure {
    let (status, advice) = match error {
        Error::Advertised(
            _,
            Fault::Unreachable(_) | Fault::Silent(_) | Fault::Garbled | Fault::Stranger,
        ) => (
            Status::Unavailable,
            "start that node, or restart it with --advertise HOST:PORT as clients know it",
        ),
        Error::Bootstrap(_, fault) | Error::Advertised(_, fault) => connection(fault, options),
        Error::NoTopic(_) => {
            (Status::NotFound, "see `carril topic list`, or make it with `carril topic create`")
        }
        Error::NoPartition { .. } => (Status::NotFound, "choose one of those"),
        Error::NoOffset { .. } => (
            Status::NotFound,
            "pass another --from, or move a group with `carril group reset-offsets`",
        ),
        Error::Unreadable { .. } => (Status::Failed, "go past it with --partition and --from"),
        Error::Refused { refusal, .. } => refused(refusal.code, error.is_passing()),
        Error::Nonsense(_) => (Status::Failed, "check that --bootstrap names a Kafka listener"),
    };
    Failure::new(status, format_args!("{error}; {advice}"))
}

fn connection(fault: &Fault, options: &Options) -> (Status, &'static str) {
    match fault {
        Fault::Unreachable(_) => {
            (Status::Unavailable, "start the node, or pass its Kafka address with --bootstrap")
        }
        Fault::Silent(_) | Fault::Lost(_) => {
            (Status::Unavailable, "check that node, and that --bootstrap names a Kafka listener")
        }
        Fault::Unwelcome if options.login.is_none() => {
            (Status::Denied, "if it wants a login, pass --user or --token-file; its log says why")
        }
        Fault::Unwelcome => (Status::Unavailable, "its log says why"),
        Fault::WantsTls => (Status::Failed, "pass --tls, or --ca-file with its authority"),
        Fault::Handshake(cause) if cause.is_hang_up() => {
            (Status::Failed, "if that listener has no TLS, leave out --tls and --ca-file")
        }
        Fault::Handshake(_) => {
            (Status::Failed, "check --bootstrap, --ca-file, --server-name and --cert-file")
        }
        Fault::Garbled | Fault::Impostor => {
            (Status::Failed, "check that --bootstrap names a Kafka listener, and not the HTTP port")
        }
        Fault::Stranger => (Status::Failed, "name only one cluster's nodes in --bootstrap"),
        Fault::WantsNoLogin => {
            (Status::Denied, "leave out --user and CARRIL_CLIENT_USER, or use a SASL listener")
        }
        Fault::Mechanisms(_) => {
            (Status::Denied, "choose one with --mechanism, or pass --token-file")
        }
        Fault::Denied(_) => (Status::Denied, "check --user and the password, or the token"),
    }
}

fn refused(code: ErrorCode, is_passing: bool) -> (Status, &'static str) {
    use ErrorCode::*;
    match code {
        TopicAuthorizationFailed | GroupAuthorizationFailed | ClusterAuthorizationFailed => {
            (Status::Denied, "an admin can grant that with `carril acl add`")
        }
        MessageTooLarge => {
            (Status::Failed, "raise that limit with `carril topic settings`, or send less")
        }
        InconsistentGroupProtocol => (
            Status::Failed,
            "its members use neither range nor cooperative-sticky; pass another --group",
        ),
        InvalidRecord | InvalidTimestamp | InvalidTopicException => {
            (Status::Failed, "correct the input, or see `carril topic settings`")
        }
        _ if is_passing => (Status::Unavailable, "see `carril cluster status`, and try again"),
        _ => (Status::Failed, "see `carril cluster status` and the node's log"),
    }
}
