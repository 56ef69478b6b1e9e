//! The time by which a server decides about its tasks.

use crate::protocol::Timestamp;
use std::time::Duration;
use tokio::sync::watch;

/// A clock for tests, which stands still until it is moved. Clones share one time.
///
/// It decides when waits end, when pauses expire, when tasks are deleted and when allowances are renewed. The time limits of steps and
/// connections stay on tokio's clock. [`Handle::advance`](crate::Handle::advance) moves it, and waits for what that sets going.
///
/// ```
/// # use a2a_runtime::{ManualClock, Server};
/// # use std::time::Duration;
/// # fn with(server: Server) -> Server {
/// let clock = ManualClock::new();
/// let server = server.clock(clock.clone());
/// clock.advance(Duration::from_secs(48 * 60 * 60));
/// # server
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct ManualClock(watch::Sender<Timestamp>);

impl ManualClock {
    /// A clock that stands at the system's time.
    pub fn new() -> Self {
        Self(watch::Sender::new(Timestamp::now()))
    }

    /// The time that it shows.
    pub fn now(&self) -> Timestamp {
        *self.0.borrow()
    }

    /// Moves it forward.
    pub fn advance(&self, duration: Duration) {
        self.0.send_modify(|time| *time = *time + duration);
    }

    /// Moves it to any time, an earlier one too.
    pub fn set(&self, time: Timestamp) {
        self.0.send_replace(time);
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

#[derive(Clone, Default)]
pub enum Clock {
    #[default]
    System,
    Manual(ManualClock),
}

impl Clock {
    pub fn now(&self) -> Timestamp {
        match self {
            Self::System => Timestamp::now(),
            Self::Manual(clock) => clock.now(),
        }
    }

    /// How much real time passes until it shows `time`. A manual clock gets there only by being moved.
    pub fn real_time_until(&self, time: Timestamp) -> Duration {
        let left = time.since(self.now());
        if matches!(self, Self::Manual(_)) && !left.is_zero() { Duration::MAX } else { left }
    }

    /// Waits for so much real time, or until a manual clock no longer shows the time `seen`.
    pub async fn sleep(&self, duration: Duration, seen: Timestamp) {
        match self {
            Self::System => tokio::time::sleep(duration).await,
            Self::Manual(clock) => {
                _ = tokio::time::timeout(duration, clock.0.subscribe().wait_for(|time| *time != seen)).await;
            }
        }
    }
}
