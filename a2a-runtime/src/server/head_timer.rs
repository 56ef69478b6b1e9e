//! Times the wait for a request's head.
//!
//! Hyper has one limit for that, which covers an idle connection too. An idle one must outlast the patience of a load
//! balancer, which otherwise sends a request just as it closes. So this timer cuts the limit short once a head has begun.

use hyper::rt::{Sleep, Timer};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

/// For one connection.
#[derive(Clone)]
pub struct HeadTimer(Arc<Heads>);

struct Heads {
    /// The first head begins with the connection, since only one that has served a request counts as idle.
    is_first: AtomicBool,
    has_begun: AtomicBool,
    stall: Duration,
}

impl HeadTimer {
    /// `stall` is how long a head may take from its first byte.
    pub fn new(stall: Duration) -> Self {
        Self(Arc::new(Heads { is_first: true.into(), has_begun: true.into(), stall }))
    }

    pub fn note_read(&self) {
        self.0.has_begun.store(true, Ordering::Relaxed);
    }

    fn await_head(&self) -> Option<Self> {
        self.0.has_begun.store(self.0.is_first.swap(false, Ordering::Relaxed), Ordering::Relaxed);
        Some(self.clone())
    }
}

impl Timer for HeadTimer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Sleep>> {
        self.sleep_until(Instant::now() + duration)
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn Sleep>> {
        Box::pin(HeadSleep { sleep: Box::pin(tokio::time::sleep_until(deadline.into())), timer: self.await_head() })
    }

    /// Tokio moves a sleep to a later time without the lock that all its timers share.
    fn reset(&self, sleep: &mut Pin<Box<dyn Sleep>>, deadline: Instant) {
        let mut head = sleep.as_mut().downcast_mut_pin::<HeadSleep>().expect("hyper resets only this timer's sleeps");
        head.sleep.as_mut().reset(deadline.into());
        head.timer = self.await_head();
    }
}

struct HeadSleep {
    sleep: Pin<Box<tokio::time::Sleep>>,
    /// Until the head has begun.
    timer: Option<HeadTimer>,
}

impl Future for HeadSleep {
    type Output = ();

    /// Hyper polls this after each read that leaves the head unfinished.
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(timer) = self.timer.take_if(|timer| timer.0.has_begun.load(Ordering::Relaxed)) {
            self.sleep.set(tokio::time::sleep(timer.0.stall));
        }
        self.sleep.as_mut().poll(cx)
    }
}

impl Sleep for HeadSleep {}
