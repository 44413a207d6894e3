//! What a connection's login means for it: a deadline, smaller frames, and memory of its own.

use std::sync::Arc;

use tokio::time::Instant;

use super::Connection;
use super::inbound::{MIN_REQUEST_BYTES, Terms};
use crate::call::Client;
use crate::fault::Fault;
use crate::login::{Framing, Standing};
use crate::memory::{Account, Pool};

impl Connection {
    /// Acts on what the last request has done to the login, before the next one starts.
    pub(super) fn review_login(&mut self) {
        let Some(login) = &self.client.login else { return };
        let standing = login.standing();
        if std::mem::replace(&mut self.standing, standing) == standing {
            return;
        }
        self.inbound.set_terms(terms(&self.client, standing, &self.pool));
        match standing {
            Standing::Pending { .. } => {}
            Standing::Admitted => self.seat.mark_known(),
            Standing::Failed => {
                self.inbound.discard();
                self.stop_reading();
            }
        }
    }

    /// By when the login under way must be over.
    pub(super) fn deadline(&self) -> Option<Instant> {
        match self.standing {
            Standing::Pending { deadline, .. } if self.is_reading() => Some(deadline),
            _ => None,
        }
    }

    pub(super) fn enforce_deadline(&mut self) {
        if self.deadline().is_some_and(|deadline| deadline <= Instant::now()) {
            // It may have failed already, and be waiting only to say so.
            self.review_login();
            if self.deadline().is_some() {
                self.fail(&Fault::Overdue(self.client.shared.authentication_timeout));
            }
        }
    }
}

pub(super) fn terms(client: &Client, standing: Standing, pool: &Arc<Pool>) -> Terms {
    let settings = &client.shared.broker.view().settings;
    let ordinary = Terms {
        min_bytes: MIN_REQUEST_BYTES,
        max_bytes: settings.socket_request_max_bytes,
        setting: "socket.request.max.bytes",
        account: client.account.clone(),
        pool: Some(pool.clone()),
    };
    let Standing::Pending { framing, .. } = standing else { return ordinary };
    Terms {
        min_bytes: if framing == Framing::Bare { 0 } else { MIN_REQUEST_BYTES },
        max_bytes: settings.security.sasl_server_max_receive_size,
        setting: "sasl.server.max.receive.size",
        account: Account::new(client.shared.lobby.clone()),
        pool: None,
    }
}
