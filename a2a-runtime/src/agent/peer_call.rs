//! A call of another agent, before it is sent.

use super::json;
use super::peer_result::{NoPublicError, PeerOutput};
use crate::protocol::{FILE_PARAMETER, File, Message, Part};
use serde::Serialize;
use std::fmt;
use std::marker::PhantomData;

/// A call of another agent, whose result is a `T` and whose public errors are an `E`.
///
/// Make it with a function that `a2a-build` has generated from the agent's card, or by hand. Then send it with
/// `Connection::call`, or hand it over with [`Continuation::delegate`](crate::Continuation::delegate).
///
/// ```
/// use a2a_runtime::PeerCall;
/// use serde_json::json;
///
/// let typed: PeerCall<u64> = PeerCall::skill("quote", json!({"sku": "TEA-1"})).to("shop").returning();
/// let prose = PeerCall::text("What does tea cost?").to("shop");
/// ```
#[must_use = "a call is not sent until it is given to `Connection::call` or `.delegate`"]
pub struct PeerCall<T = PeerOutput, E = NoPublicError> {
    pub(crate) untyped: UntypedCall,
    types: PhantomData<fn() -> (T, E)>,
}

#[derive(Clone, Debug)]
pub struct UntypedCall {
    pub(crate) peer: String,
    /// Only its parts and metadata are set. Or why the arguments cannot be written as JSON.
    pub(crate) message: Result<Message, String>,
    pub(crate) may_repeat: bool,
}

impl PeerCall {
    /// Calls a skill with these arguments, as a data part.
    pub fn skill(id: impl Into<String>, arguments: impl Serialize) -> Self {
        Self::data(arguments).for_skill(id)
    }

    /// Sends a value as a data part, and leaves the choice of a skill to the agent.
    pub fn data(value: impl Serialize) -> Self {
        Self::of(json::write(&value).map(Part::data))
    }

    /// Sends prose, and leaves the choice of a skill to the agent.
    pub fn text(text: impl Into<String>) -> Self {
        Self::of(Ok(Part::text(text)))
    }

    fn of(part: Result<Part, String>) -> Self {
        let message = part.map(|part| Message { parts: vec![part], ..Message::default() });
        Self { untyped: UntypedCall { peer: String::new(), message, may_repeat: false }, types: PhantomData }
    }
}

impl<T, E> PeerCall<T, E> {
    /// Names the peer that a delegation goes to, as the host has named it with `Server::peer`.
    pub fn to(mut self, peer: impl Into<String>) -> Self {
        self.untyped.peer = peer.into();
        self
    }

    /// Names the skill in the message's metadata. An agent of another toolkit may ignore that.
    pub fn for_skill(self, id: impl Into<String>) -> Self {
        self.edit(|message| _ = message.metadata.insert("skill".into(), id.into().into()))
    }

    /// Sets the media type of the data or the prose.
    pub fn with_media_type(self, media_type: impl Into<String>) -> Self {
        self.edit(|message| message.parts[0].media_type = Some(media_type.into()))
    }

    /// Adds a file.
    pub fn attach(self, file: File) -> Self {
        self.edit(|message| message.parts.push(file.into()))
    }

    /// Adds the files for one parameter of the skill.
    pub fn attach_as(self, parameter: &str, files: impl IntoIterator<Item = File>) -> Self {
        let metadata = || [(FILE_PARAMETER.into(), parameter.into())].into_iter().collect();
        self.edit(|message| {
            message.parts.extend(files.into_iter().map(|file| Part { metadata: metadata(), ..file.into() }))
        })
    }

    /// Says that the call does no harm if it runs twice. A delegation whose fate is unknown is then sent again, even to
    /// a peer that would not know it again.
    pub fn may_repeat(mut self) -> Self {
        self.untyped.may_repeat = true;
        self
    }

    /// Says which types its result and its public errors are read as. An error is read from `{code, message, data}`.
    pub fn returning<T2, E2>(self) -> PeerCall<T2, E2> {
        PeerCall { untyped: self.untyped, types: PhantomData }
    }

    /// Its message, unless the arguments cannot be written as JSON. It is for tests.
    pub fn message(&self) -> Option<&Message> {
        self.untyped.message.as_ref().ok()
    }

    fn edit(mut self, edit: impl FnOnce(&mut Message)) -> Self {
        if let Ok(message) = &mut self.untyped.message {
            edit(message);
        }
        self
    }
}

impl<T, E> Clone for PeerCall<T, E> {
    fn clone(&self) -> Self {
        Self { untyped: self.untyped.clone(), types: PhantomData }
    }
}

impl<T, E> fmt::Debug for PeerCall<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.untyped.fmt(f)
    }
}
