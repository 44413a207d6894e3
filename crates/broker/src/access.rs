//! Changes ACLs and users for a caller who is allowed to, and logs it. Both doors come here.
//!
//! As with [`Broker::admin`], a change is queued at once, and resolves when every node serves it.

use std::sync::Arc;
use std::time::Duration;

use carril_controller::{AlterUser, CreateAcl, DeleteAcls};
use carril_metadata::access::{Acl, AclFilter, Credential, SaltKey, ScramMechanism};
use carril_metadata::settings::Settings;
use carril_security::{AclPolicy, Authorizer, Caller, Principal, sasl};
use carril_wire::{ErrorCode, Refusal};
use tokio::sync::oneshot;

use crate::audit::Deed;
use crate::forward::unknown_outcome;
use crate::{Broker, View, audit};

impl Broker {
    pub fn create_acl(
        self: &Arc<Self>,
        caller: &Caller,
        acl: Acl,
        patience: Duration,
    ) -> impl Future<Output = Result<(), Refusal>> + use<> {
        let asked =
            (self.view().keeps_acls()).map(|()| self.admin_as(caller, CreateAcl(acl), patience));
        async move { asked?.await }
    }

    /// Resolves to the ACLs that were deleted.
    pub fn delete_acls(
        self: &Arc<Self>,
        caller: &Caller,
        filter: AclFilter,
        patience: Duration,
    ) -> impl Future<Output = Result<Vec<Acl>, Refusal>> + use<> {
        let asked = (self.view().keeps_acls())
            .map(|()| self.admin_as(caller, DeleteAcls(filter), patience));
        async move { asked?.await }
    }

    /// Sets or, for `None`, deletes some of a user's credentials, all or none.
    pub fn alter_user(
        self: &Arc<Self>,
        caller: &Caller,
        user: String,
        changes: Vec<(ScramMechanism, Option<Credential>)>,
        patience: Duration,
    ) -> impl Future<Output = Result<(), Refusal>> + use<> {
        let asked = if self.authenticator().is_admin(&user) {
            let message = "That user is carril.admin.user, whose password is in the configuration.";
            Err(Refusal::new(ErrorCode::UnacceptableCredential, message))
        } else {
            let salt_key = SaltKey(sasl::random_key());
            Ok(self.admin_as(caller, AlterUser { user, changes, salt_key }, patience))
        };
        async move { asked?.await }
    }

    /// Like [`Broker::admin`], and logs what it has or may have done, even if the caller hangs up.
    pub fn admin_as<C: Deed>(
        self: &Arc<Self>,
        caller: &Caller,
        call: C,
        patience: Duration,
    ) -> impl Future<Output = Result<C::Answer, Refusal>> + use<C> {
        let (caller, decided) = (caller.clone(), self.admin(call.clone(), patience));
        let (reply, outcome) = oneshot::channel();
        self.tasks.on_data(0, async move {
            let outcome = decided.await;
            match &outcome {
                Ok(answer) => call.done(answer).iter().for_each(|it| audit::changed(&caller, it)),
                Err(refusal) if audit::leaves_doubt(refusal.code) => {
                    call.asked().iter().for_each(|it| audit::attempted(&caller, it));
                }
                Err(_) => {}
            }
            drop(reply.send(outcome));
        });
        async move { outcome.await.unwrap_or_else(|_| Err(unknown_outcome())) }
    }
}

impl View {
    /// Refuses unless ACLs are enforced, so that nobody relies on one that protects nothing.
    pub fn keeps_acls(&self) -> Result<(), Refusal> {
        if self.authorizer.is_enforcing() {
            return Ok(());
        }
        let message = "This node enforces no ACLs: give it a listener that authenticates, or set \
                       authorizer.class.name.";
        Err(Refusal::new(ErrorCode::SecurityDisabled, message))
    }
}

/// The authorizer that a node's settings ask for, as yet without ACLs.
pub(crate) fn authorizer(settings: &Settings) -> Authorizer {
    if !settings.enforces_acls() {
        return Authorizer::default();
    }
    let security = &settings.security;
    let admin = security.admin_user.iter().map(|name| Principal::user(name).as_str().to_owned());
    Authorizer::enforcing(AclPolicy {
        super_users: security.super_users.0.iter().cloned().chain(admin).collect(),
        allows_if_no_acl: security.allow_everyone_if_no_acl_found,
    })
}
