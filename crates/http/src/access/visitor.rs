//! A handler's caller, and what it may do.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use carril_broker::audit::Deed;
use carril_broker::{Broker, View, audit};
use carril_metadata::access::Operation;
use carril_security::{Caller, Resource};

use super::{Proof, broken};
use crate::failure::Failure;
use crate::lookup::{PATIENCE, refused};

/// Judges by the ACLs as they were when the request came. A clone is cheap.
#[derive(Clone)]
pub(crate) struct Visitor(Arc<Visit>);

struct Visit {
    broker: Arc<Broker>,
    view: Arc<View>,
    caller: Caller,
    proof: Proof,
    /// The method and the path, for the log.
    request: String,
    was_checked: AtomicBool,
    /// `None` within keeps the request out of the log.
    note: OnceLock<Option<String>>,
}

impl Visitor {
    pub(super) fn new(
        broker: Arc<Broker>,
        view: Arc<View>,
        caller: Caller,
        proof: Proof,
        request: String,
    ) -> Self {
        let (was_checked, note) = Default::default();
        Self(Arc::new(Visit { broker, view, caller, proof, request, was_checked, note }))
    }

    pub fn caller(&self) -> &Caller {
        &self.0.caller
    }

    pub fn proof(&self) -> &Proof {
        &self.0.proof
    }

    /// As it was before the caller's credentials were checked.
    pub fn view(&self) -> &View {
        &self.0.view
    }

    /// Logs nothing, so it suits listings.
    pub fn allows(&self, operation: Operation, resource: Resource<'_>) -> bool {
        self.0.view.authorizer.allows(self.caller(), operation, resource)
    }

    pub fn sees_topic(&self, name: &str) -> bool {
        self.allows(Operation::Describe, Resource::Topic(name))
    }

    pub fn sees_group(&self, id: &str) -> bool {
        self.allows(Operation::Describe, Resource::Group(id))
    }

    /// Logs a denial.
    pub fn require(&self, operation: Operation, resource: Resource<'_>) -> Result<(), Failure> {
        self.0.was_checked.store(true, Relaxed);
        if self.allows(operation, resource) {
            return Ok(());
        }
        Err(self.deny(operation, resource, &format!("{operation} on {resource}")))
    }

    /// As for CreateTopics, Create on the cluster will do for any topic.
    pub fn require_create(&self, topic: &str) -> Result<(), Failure> {
        let may_create_any = self.allows(Operation::Create, Resource::Cluster);
        let resource = if may_create_any { Resource::Cluster } else { Resource::Topic(topic) };
        self.require(Operation::Create, resource)
    }

    /// Logs the denial in full, but tells the caller only that it lacks `what`.
    pub fn deny(&self, operation: Operation, resource: Resource<'_>, what: &str) -> Failure {
        let Visit { broker, caller, proof, request, .. } = &*self.0;
        audit::denied(broker, caller, operation, resource, request);
        let message = format!("{} is not allowed {what}", caller.principal);
        match proof {
            Proof::None => Failure::unauthenticated(format!("{message}; log in")),
            _ => Failure::new(StatusCode::FORBIDDEN, "forbidden", message),
        }
    }

    /// Has the controller make a change, which is logged as it is for a Kafka client.
    pub async fn admin<C: Deed>(&self, call: C) -> Result<C::Answer, Failure> {
        self.skip_log();
        self.0.broker.admin_as(self.caller(), call, PATIENCE).await.map_err(refused)
    }

    /// Adds what the body said to the line that logs a change. The first note counts.
    pub fn note(&self, details: String) {
        _ = self.0.note.set(Some(details));
    }

    /// A dry run is not logged.
    pub fn note_unless(&self, is_dry_run: bool, details: String) {
        _ = self.0.note.set((!is_dry_run).then_some(details));
    }

    /// For a request that changes nothing after all, or whose change the broker logs.
    pub fn skip_log(&self) {
        _ = self.0.note.set(None);
    }

    pub(super) fn was_checked(&self) -> bool {
        self.0.was_checked.load(Relaxed)
    }

    pub(super) fn log_change(&self, status: StatusCode) {
        let details = match self.0.note.get() {
            None => String::new(),
            Some(None) => return,
            Some(Some(details)) => format!(" {details}"),
        };
        let what = format!("{}{details}", self.0.request);
        match status {
            StatusCode::SERVICE_UNAVAILABLE => audit::attempted(self.caller(), what),
            _ if status.is_success() => audit::changed(self.caller(), what),
            _ => {}
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Visitor {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        parts.extensions.get().cloned().ok_or_else(|| broken("an open route has no caller"))
    }
}
