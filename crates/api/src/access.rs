//! What a caller must be allowed before a request is served.
//!
//! A handler does not compile without its [`Rule`], which is applied before the handler runs.

use std::sync::Arc;

use carril_broker::{View, audit};
use carril_metadata::Topic;
pub(crate) use carril_metadata::access::{Operation, ResourceKind};
pub(crate) use carril_security::Resource;
use carril_wire::ErrorCode;
use kafka_protocol::protocol::Request;

use crate::call::{Call, Handler};
use crate::fault::Fault;

/// Who may make a request.
pub(crate) enum Rule<R: Handler> {
    /// Anyone, even before authenticating.
    Open,
    /// Whoever is allowed this operation on the cluster.
    Cluster(Operation, Refuse<R>),
    /// Whoever passes this check. The handler may go on to judge the request's parts.
    Whole(fn(&R, &Access) -> Result<(), ErrorCode>, Refuse<R>),
    /// Any authenticated caller. The handler asks [`Access`] about each part, and serves the rest.
    Parts,
}

/// Makes the response that refuses all of a request with a code, in the given version.
pub(crate) type Refuse<R> = fn(R, ErrorCode, i16) -> <R as Request>::Response;

/// What one caller may do, by the ACLs of one view.
pub(crate) struct Access<'a> {
    pub call: &'a Call,
    pub view: Arc<View>,
}

/// The request if its rule lets it through, or else the refusal.
type Judged<R> = Result<R, <R as Request>::Response>;

/// Applies a request's rule once this node has the current ACLs. Old ones might grant what has
/// been revoked, or refuse for good what has been granted.
pub(crate) async fn admit<R: Handler>(request: R, call: &Call) -> Result<Judged<R>, Fault> {
    if !R::ACCESS.is_open() && !call.view().is_current {
        tokio::select! {
            () = call.broker().ready() => {}
            () = call.client.hurried() => return Err(Fault::Unjudged(R::NAME)),
        }
    }
    Ok(judge(request, call))
}

fn judge<R: Handler>(request: R, call: &Call) -> Judged<R> {
    let (verdict, refuse) = match R::ACCESS {
        Rule::Open | Rule::Parts => return Ok(request),
        Rule::Cluster(operation, refuse) => {
            (call.access().require(operation, Resource::Cluster), refuse)
        }
        Rule::Whole(check, refuse) => (check(&request, &call.access()), refuse),
    };
    match verdict {
        Ok(()) => Ok(request),
        Err(code) => Err(refuse(request, code, call.version)),
    }
}

impl<R: Handler> Rule<R> {
    pub const fn is_open(&self) -> bool {
        matches!(self, Self::Open)
    }
}

impl Call {
    pub fn access(&self) -> Access<'_> {
        Access { call: self, view: self.view() }
    }
}

impl Access<'_> {
    pub fn is_enforced(&self) -> bool {
        self.view.authorizer.is_enforcing()
    }

    /// Logs nothing: for what is left out of a listing, and for the first of two ways in.
    pub fn allows(&self, operation: Operation, resource: Resource) -> bool {
        !self.is_enforced() || self.view.authorizer.allows(self.call.caller(), operation, resource)
    }

    /// Whether the operation is allowed on at least one resource of this kind.
    pub fn allows_any(&self, operation: Operation, kind: ResourceKind) -> bool {
        self.view.authorizer.allows_any(self.call.caller(), operation, kind)
    }

    /// Logs a denial, and gives Kafka's code for it.
    pub fn require(&self, operation: Operation, resource: Resource) -> Result<(), ErrorCode> {
        if self.allows(operation, resource) {
            return Ok(());
        }
        audit::denied(self.call.broker(), self.call.caller(), operation, resource, self.call.api);
        Err(match resource {
            Resource::Cluster => ErrorCode::ClusterAuthorizationFailed,
            Resource::Topic(_) => ErrorCode::TopicAuthorizationFailed,
            Resource::Group(_) => ErrorCode::GroupAuthorizationFailed,
            Resource::TransactionalId(_) => ErrorCode::TransactionalIdAuthorizationFailed,
        })
    }

    /// As [`Self::require`], but a connection that keeps to one topic is judged again only when the
    /// ACLs have changed.
    pub fn require_write(&self, topic: &Topic) -> Result<(), ErrorCode> {
        if self.is_enforced() {
            let grant = Some((topic.id, self.view.authorizer.generation()));
            let mut last = self.call.client.last_write_grant.lock();
            if *last != grant {
                self.require(Operation::Write, Resource::Topic(&topic.name))?;
                *last = grant;
            }
        }
        Ok(())
    }

    /// All that the caller may do with a resource, as bits numbered by Kafka.
    pub fn operations(&self, resource: Resource) -> i32 {
        self.view.authorizer.operations(self.call.caller(), resource)
    }

    /// A caller who may not describe the cluster is not told what else it may do there.
    pub fn cluster_operations(&self) -> i32 {
        let is_told = self.allows(Operation::Describe, Resource::Cluster);
        if is_told { self.operations(Resource::Cluster) } else { 0 }
    }
}
