//! The data types and errors of A2A 1.0. They are plain data, and need no server.
//!
//! - They are written exactly as the specification spells them, and read in any ProtoJSON spelling.
//! - A type that the specification defines can be built with a struct literal. One that this toolkit adds, such as
//!   [`Pause`] or [`Evidence`], may gain fields or variants.

mod error;
mod extensions;
mod file;
pub(crate) mod json;
mod media_type;
mod message;
mod pause;
mod request;
pub(crate) mod spelling;
mod task;
mod time;
pub(crate) mod v0_3;

#[cfg(feature = "server")]
pub(crate) use error::Result;
pub use error::{Error, ErrorKind, Violation};
pub use extensions::{MEDIA_TYPE_SCHEMAS, RESENDS, STRUCTURED_INPUT};
pub(crate) use file::FILE_PARAMETER;
pub use file::File;
pub use json::Metadata;
#[cfg(feature = "server")]
pub(crate) use media_type::media_type_matches;
pub use message::{Content, Message, Part, Role};
pub use pause::{Pause, PauseKind};
pub use request::{
    Configuration, ListRequest, PushAuthentication, PushConfig, PushRequest, SendRequest, TaskPage, TaskRequest,
};
pub use task::{
    Artifact, ArtifactUpdate, Event, Evidence, Failure, Outcome, Stage, StatusUpdate, Task, TaskState, TaskStatus,
};
pub use time::Timestamp;
