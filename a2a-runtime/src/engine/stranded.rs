//! Logs the calls that are due and that this build cannot run, because their method is gone or its state has changed.

use crate::lock;
use crate::store::Uuid;
use std::collections::BTreeSet;
use std::sync::Mutex;

/// The methods at which a call that was due has been found stranded. Each is logged once, as every pass finds it again.
#[derive(Default)]
pub struct Stranded(Mutex<BTreeSet<Option<String>>>);

impl Stranded {
    /// `method` is `None` if it is a signal's value that does not load.
    pub fn note(&self, method: Option<&str>, task: Uuid) {
        if lock(&self.0).insert(method.map(Into::into)) {
            let cause = match method {
                Some(method) => {
                    format!("`{method}` is gone, its state has changed, or the host has not named its peer")
                }
                None => "its method does not take the value of its signal".into(),
            };
            tracing::warn!(%task, "a call is due, but is left for a build that can run it: {cause}");
        }
    }
}
