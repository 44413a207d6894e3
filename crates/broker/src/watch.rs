//! Wakes a parked fetch, and tells it which of its partitions have changed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// The receiving end for any number of [`Watch`]es: one for a fetch, or for a fetch session.
#[derive(Clone, Debug, Default)]
pub struct Watcher(Arc<Inbox>);

#[derive(Debug, Default)]
struct Inbox {
    tokens: Mutex<Vec<u64>>,
    notify: Notify,
}

/// Interest in one partition. Each successful read arms it, and it then fires once, when the
/// partition's watermark, log start or leader changes. Dropping it ends the interest.
#[derive(Debug)]
pub struct Watch(Arc<Subscription>);

#[derive(Debug)]
struct Subscription {
    inbox: Arc<Inbox>,
    token: u64,
    is_armed: AtomicBool,
}

impl Watcher {
    /// A watch that reports `token` when it fires.
    pub fn watch(&self, token: u64) -> Watch {
        Watch(Arc::new(Subscription { inbox: self.0.clone(), token, is_armed: false.into() }))
    }

    /// Moves the tokens of the watches that have fired into `fired`.
    pub fn take_fired(&self, fired: &mut Vec<u64>) {
        fired.append(&mut self.0.tokens.lock());
    }

    /// Waits until [`Watcher::take_fired`] has something. For one waiter at a time.
    pub async fn fired(&self) {
        while self.0.tokens.lock().is_empty() {
            self.0.notify.notified().await;
        }
    }
}

/// The armed watches on one partition.
#[derive(Default)]
pub(crate) struct Watches(Vec<Weak<Subscription>>);

impl Watches {
    pub fn arm(&mut self, watch: &Watch) {
        if watch.0.is_armed.swap(true, Ordering::AcqRel) {
            return;
        }
        // A quiet partition never fires, so the watches of ended fetches are cleared here.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|subscription| subscription.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        self.0.push(Arc::downgrade(&watch.0));
    }

    pub fn fire(&mut self) {
        for subscription in self.0.drain(..).filter_map(|weak| weak.upgrade()) {
            subscription.is_armed.store(false, Ordering::Release);
            subscription.inbox.tokens.lock().push(subscription.token);
            subscription.inbox.notify.notify_one();
        }
    }
}
