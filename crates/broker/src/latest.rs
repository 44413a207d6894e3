//! A value that is read without a lock, and can be waited on.
//!
//! Tokio's `watch` wakes its waiters in a random order, which a simulation could not replay.

use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Latest<T> {
    value: ArcSwap<T>,
    changed: Notify,
}

impl<T> Latest<T> {
    pub fn new(value: T) -> Self {
        Self { value: ArcSwap::from_pointee(value), changed: Notify::new() }
    }

    pub fn get(&self) -> Arc<T> {
        self.value.load_full()
    }

    pub fn set(&self, value: T) {
        self.value.store(Arc::new(value));
        self.changed.notify_waiters();
    }

    /// Changes a copy and publishes it. `change` runs again if another writer came between.
    pub fn update(&self, change: impl Fn(&mut T))
    where
        T: Clone,
    {
        self.value.rcu(|value| {
            let mut value = T::clone(value);
            change(&mut value);
            value
        });
        self.changed.notify_waiters();
    }

    /// The first value, from the present one on, for which `holds` is true.
    pub async fn wait_for(&self, holds: impl Fn(&Arc<T>) -> bool) -> Arc<T> {
        loop {
            let changed = self.changed.notified();
            let value = self.get();
            if holds(&value) {
                return value;
            }
            changed.await;
        }
    }

    /// The first value that was published after `seen`.
    pub async fn after(&self, seen: &Arc<T>) -> Arc<T> {
        self.wait_for(|value| !Arc::ptr_eq(value, seen)).await
    }
}
