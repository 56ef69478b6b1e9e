//! An event that tasks can wait for.

use std::fmt;
use std::marker::PhantomData;

/// The key of one event, which carries a `T`. Every task of the agent that waits for it goes on once the host sets it.
///
/// Make each kind of key in one function, so that the host and the agent agree on its type.
///
/// ```
/// # use a2a_runtime::prelude::*;
/// fn delivered(parcel: u64) -> Signal<String> {
///     Signal::new(format!("delivered:{parcel}"))
/// }
///
/// # struct Post;
/// #[a2a_agent]
/// impl Post {
///     /// Says who took a parcel, once it has been delivered.
///     #[skill]
///     fn track(&self, parcel: u64) -> Step<String> {
///         PostContinuation::report(parcel).wait_for(delivered(parcel))
///     }
///
///     #[resume]
///     fn report(&self, parcel: u64, #[signal] taken_by: String) -> String {
///         format!("{taken_by} took parcel {parcel}.")
///     }
/// }
/// ```
pub struct Signal<T> {
    pub(crate) key: String,
    value: PhantomData<fn(T) -> T>,
}

impl<T> Signal<T> {
    /// Keys are compared exactly, and callers never see them. One has from 1 to 1,000 bytes.
    pub fn new(key: impl Into<String>) -> Self {
        Self { key: key.into(), value: PhantomData }
    }

    /// Its key.
    pub fn key(&self) -> &str {
        &self.key
    }
}

impl<T> Clone for Signal<T> {
    fn clone(&self) -> Self {
        Self::new(&*self.key)
    }
}

impl<T> fmt::Debug for Signal<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Signal").field(&self.key).finish()
    }
}
