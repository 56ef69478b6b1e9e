//! Where a task stands when the agent hands it back.

use super::call::{FirstMessage, ReplyHandler};
use super::message::answer_request;
use super::{Call, CallError, Connection};
use crate::agent::peer_result::PeerOutput;
use crate::protocol::{Event, Failure, Pause, PauseKind, SendRequest, Task, TaskState};
use serde::Serialize;
use serde_json::json;
use std::fmt;

/// What a skill that can pause gives: its result, or a pause. The [module](super) has an example.
#[derive(Debug)]
pub enum Turn<T, E> {
    /// The task completed.
    Done(T),
    /// The task waits.
    Paused(Paused<T, E>),
}

impl<T, E> Turn<T, E> {
    /// The result. A pause is an error.
    pub fn done(self) -> Result<T, CallError<E>> {
        match self {
            Self::Done(output) => Ok(output),
            Self::Paused(paused) => Err(CallError::Unexpected(format!("The task paused: {}", paused.question()))),
        }
    }

    /// The pause. A result is an error.
    pub fn paused(self) -> Result<Paused<T, E>, CallError<E>> {
        match self {
            Self::Done(_) => Err(CallError::Unexpected("The task completed without a pause.".into())),
            Self::Paused(paused) => Ok(paused),
        }
    }
}

/// A task that waits. Each answer is bound to this one pause, and a bad one leaves it waiting.
pub struct Paused<T, E> {
    connection: Box<Connection>,
    state: Box<(Task, Pause)>,
    reader: Reader<T, E>,
    /// Kept only if the answer must bring its arguments again.
    first_message: FirstMessage,
}

impl<T, E> Paused<T, E> {
    /// The question, and how to answer it in text.
    pub fn question(&self) -> &str {
        &self.pause().question
    }

    /// The pause's kind, the answer's schema and more.
    pub fn pause(&self) -> &Pause {
        &self.state.1
    }

    /// The task as it stood when it paused.
    pub fn task(&self) -> &Task {
        &self.state.0
    }

    /// The draft that waits for a review.
    pub fn draft(&self) -> Option<T> {
        (self.reader.output)(PeerOutput::of(Event::Task(self.task().clone()))?).ok().filter(|_| self.takes_acceptance())
    }

    /// A review does, and so does its next round while that waits for its budget.
    fn takes_acceptance(&self) -> bool {
        let Pause { kind, schema, .. } = self.pause();
        *kind == PauseKind::Review || (*kind == PauseKind::Budget && schema["properties"].get("accept").is_some())
    }
}

impl<T: 'static, E: Send + 'static> Paused<T, E> {
    /// Gives a value of the `#[answer]` type. `()` resumes a pause that waits for a credential or a budget.
    pub fn answer(&self, answer: impl Serialize) -> Call<Turn<T, E>, E> {
        let (connection, reader) = (Connection::clone(&self.connection), self.reader);
        let conclude = Box::new(move |connection, reply, first| reader.turn(connection, reply, first));
        let (mut request, first_message) = (answer_request(self.pause(), &answer), self.first_message.clone());
        if let (Ok(SendRequest { message: Some(answer), .. }), Some(call)) = (&mut request, &first_message) {
            answer.replay(self.pause(), call);
        }
        let past = Some(self.pause().mark.clone());
        Call { request, handler: ReplyHandler { connection, conclude, is_reply: false, past, first_message } }
    }

    /// Grants an approval.
    pub fn approve(&self) -> Call<Turn<T, E>, E> {
        self.answer_to(PauseKind::Approval, json!({"granted": true}))
    }

    /// Grants an approval with the fields of `value`, for a method that takes an `Approval<T>`.
    pub fn approve_with(&self, value: impl Serialize) -> Call<Turn<T, E>, E> {
        #[derive(Serialize)]
        struct Grant<V> {
            #[serde(flatten)]
            value: V,
            granted: bool,
        }
        self.answer_to(PauseKind::Approval, Grant { value, granted: true })
    }

    /// Denies an approval. Unless the method takes a `Decision`, the task fails with the code `denied`.
    pub fn deny(&self, reason: &str) -> Call<Turn<T, E>, E> {
        self.answer_to(PauseKind::Approval, json!({"granted": false, "reason": reason}))
    }

    /// Completes the task with its draft.
    pub fn accept(&self) -> Call<Turn<T, E>, E> {
        let kind = if self.takes_acceptance() { self.pause().kind } else { PauseKind::Review };
        self.answer_to(kind, json!({"accept": true}))
    }

    /// Asks for another draft.
    pub fn revise(&self, feedback: impl Serialize) -> Call<Turn<T, E>, E> {
        #[derive(Serialize)]
        struct Review<F> {
            feedback: F,
        }
        self.answer_to(PauseKind::Review, Review { feedback })
    }

    /// Cancels the task.
    pub async fn cancel(&self) -> Result<Task, CallError> {
        self.connection.cancel(&self.task().id).await
    }

    /// Waits until someone else has answered, and then until the task pauses again or ends.
    pub async fn wait(&self) -> Result<Turn<T, E>, CallError<E>> {
        let task = self.connection.settled(self.task().clone(), Some(&self.pause().mark)).await?;
        self.reader.turn(Connection::clone(&self.connection), Event::Task(task), self.first_message.clone())
    }

    /// A pause of another kind might take the answer as a value of its own, so it is not sent there.
    fn answer_to(&self, kind: PauseKind, answer: impl Serialize) -> Call<Turn<T, E>, E> {
        let mut call = self.answer(answer);
        if self.pause().kind != kind {
            call.request = Err(format!("The pause is of the kind {:?}, not {kind:?}.", self.pause().kind));
        }
        call
    }
}

impl<T, E> fmt::Debug for Paused<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Paused").field(self.pause()).finish()
    }
}

/// How to read a skill's result and its public errors.
pub(super) struct Reader<T, E> {
    pub output: fn(PeerOutput) -> Result<T, String>,
    pub error: fn(&Failure) -> Option<E>,
}

impl<T, E> Reader<T, E> {
    pub fn turn(
        self,
        connection: Connection,
        reply: Event,
        first_message: FirstMessage,
    ) -> Result<Turn<T, E>, CallError<E>> {
        let done = |output| {
            let unreadable = |cause| CallError::Unexpected(format!("The result is not of the skill's type: {cause}."));
            (self.output)(output).map(Turn::Done).map_err(unreadable)
        };
        let task = match reply {
            Event::Message(message) => return done(PeerOutput { message: Some(message), ..PeerOutput::default() }),
            Event::Task(task) => task,
            _ => return Err(CallError::Unexpected("The reply is neither a task nor a message.".into())),
        };
        match (task.status.state, task.pause(), task.failure()) {
            (TaskState::Completed, ..) => done(PeerOutput::of(Event::Task(task)).unwrap_or_default()),
            (TaskState::Canceled, ..) => Err(CallError::Canceled),
            (_, Some(pause), _) => {
                let first_message = first_message.filter(|_| pause.needs_replay);
                Ok(Turn::Paused(Paused {
                    connection: connection.into(),
                    state: Box::new((task, pause)),
                    reader: self,
                    first_message,
                }))
            }
            (_, _, Some(failure)) => Err((self.error)(&failure).map_or(CallError::Failed(failure), CallError::Skill)),
            (state @ (TaskState::Failed | TaskState::Rejected), ..) => {
                let code = if state == TaskState::Failed { "failed" } else { "rejected" };
                let said = task.status.message.as_ref().and_then(|message| message.text());
                Err(CallError::Failed(Failure::new(code, said.unwrap_or("The agent gives no reason.".into()))))
            }
            (state, ..) => Err(CallError::Unexpected(format!("The task is in {}, and says no more.", state.as_str()))),
        }
    }
}

impl<T, E> Clone for Reader<T, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, E> Copy for Reader<T, E> {}
