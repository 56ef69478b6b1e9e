//! Keeps all that callers and steps have given a task unreadable in the store.
//!
//! A [`SealedStore`] wraps any other store, so the engine knows nothing of it. The host's [`SealKeys`] encrypt only a
//! [`Ring`] of the store's own random keys, which is kept as one item. Those seal everything else.
//!
//! - Every body is encrypted with AES-256-GCM-SIV, and bound to its task and its place.
//! - Every name that a store searches by is an HMAC-SHA256, under a key that never changes.
//! - A rotation is one compare-and-set of the ring. It adds a key for new bodies, and keeps those of the old ones.
//! - A store that had no seal is sealed in a [`pass`] before the server takes requests. A pass that is killed can be made again.
//! - A body that does not open is passed on as one that is damaged, so it harms only its own task.

mod cipher;
mod keys;
mod pass;
mod ring;
mod store;

pub use keys::SealKeys;
pub use pass::prepare;
pub use ring::Ring;
pub use store::SealedStore;
