//! When the background work must next look at the store.

use crate::protocol::Timestamp;
use tokio::sync::watch;

/// The earliest time at which something is known to be due, and has not been looked at. It only saves time: all that is
/// due is in the store, and is found there without it.
#[derive(Clone, Default)]
pub struct Alarm(watch::Sender<Option<Timestamp>>);

/// One for each kind of thing that becomes due.
#[derive(Default)]
pub struct Alarms {
    pub tasks: Alarm,
    pub signals: Alarm,
    pub clean_ups: Alarm,
    pub peer_cancels: Alarm,
}

impl Alarm {
    /// Does nothing if it is set to an earlier time already.
    pub fn set(&self, time: Timestamp) {
        self.0.send_if_modified(|set| {
            let is_earlier = set.is_none_or(|set| time < set);
            if is_earlier {
                *set = Some(time);
            }
            is_earlier
        });
    }

    pub fn take(&self) -> Option<Timestamp> {
        self.0.send_replace(None)
    }

    pub fn subscribe(&self) -> watch::Receiver<Option<Timestamp>> {
        self.0.subscribe()
    }
}
