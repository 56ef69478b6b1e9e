//! From the types of format 1 to those of today.

use super::format_1 as old;
use crate::agent::caller::{Caller, Who};
use crate::budget::Account;
use crate::protocol::{Message, Outcome, Pause, PauseKind, Stage, TaskState, Timestamp, json};
use crate::store::{Bytes, ItemKind, Uuid};
use crate::task::call::{Call, Target};
use crate::task::entry::{Entry, EvidenceEntry, Json, OutputParts};
use crate::task::format::{self, Unreadable};
use crate::task::log::{Frame, OpenLog};
use crate::task::phase::{Paused, Phase, Running};
use crate::task::record::{Counts, Record};
use crate::task::subscription::Subscription;
use crate::task::transcript::{LoopState, ModelCall, ModelTurn, ProviderState, Thought};
use serde::Deserialize;
use serde_json::Value;
use std::borrow::Cow;
use std::sync::Arc;

/// A task while its log is being converted.
pub struct Task {
    pub record: Record,
    history_bytes: u64,
    /// The effect id of the last step that began its work, and whether a budget then held that same step up.
    last_started: Option<(Uuid, bool)>,
    /// Whether the last pause that was not for a budget was a review.
    last_asked_for_review: bool,
    has_been_answered_by_another: bool,
}

/// Some entries in today's format, and the receipts that stood among them.
#[derive(Default)]
pub struct Entries {
    pub log: OpenLog,
    pub receipts: Vec<Uuid>,
}

impl From<postcard::Error> for Unreadable {
    fn from(error: postcard::Error) -> Self {
        Self(error.to_string())
    }
}

/// The task with an empty log, its tail, and the length of its whole log.
pub fn record(body: &[u8]) -> Result<(Task, Entries, u64), Unreadable> {
    let (old, tail) = postcard::take_from_bytes::<old::Record>(content(body)?)?;
    let owner = old.owner_id.map_or_else(Caller::anonymous, Caller::new).with_scopes(old.owner_scopes);
    let model = old.model.map(json::read::<old::Loop>).transpose()?.map(|old::Loop { turns_left, waiting, draft }| {
        Arc::new(LoopState { turns_left, waiting: waiting.into_iter().map(model_call).collect(), draft })
    });
    let record = Record {
        skill: old.skill.map(Into::into),
        state: state(old.state)?,
        updated: Timestamp::from_micros(old.updated),
        phase: phase(old.phase)?,
        counts: Counts {
            evidence: old.evidence,
            drafts: old.drafts,
            artifact_bytes: old.artifact_bytes,
            ..Counts::default()
        },
        output_modes: old.output_modes,
        progress: old.progress.map(checked).transpose()?.map(|json| json.0.into()),
        model,
        ..Record::new(old.id, owner, old.context.into())
    };
    let (tail, end) = (read_entries(tail)?, old.paged.saturating_add(old.tail_length as u64));
    if tail.len() != old.tail_length {
        return Err(Unreadable("a task is cut short".into()));
    }
    let task = Task {
        record,
        history_bytes: old.history_bytes,
        last_started: None,
        last_asked_for_review: false,
        has_been_answered_by_another: false,
    };
    Ok((task, entries(tail, end)?, end))
}

/// Whether a record's whole log is in its tail.
pub fn is_unpaged(body: &[u8]) -> bool {
    content(body).is_ok_and(|content| postcard::from_bytes::<old::Record>(content).is_ok_and(|old| old.paged == 0))
}

pub fn page(body: &[u8], end: u64) -> Result<Entries, Unreadable> {
    entries(read_entries(content(body)?)?, end)
}

fn content(body: &[u8]) -> Result<&[u8], Unreadable> {
    body.strip_prefix(&[old::FORMAT]).ok_or_else(|| Unreadable("they are in no known format".into()))
}

fn read_entries(mut bytes: &[u8]) -> Result<Vec<old::Entry<'_>>, Unreadable> {
    let mut entries = Vec::new();
    while !bytes.is_empty() {
        let (entry, rest) = postcard::take_from_bytes(bytes)?;
        entries.push(entry);
        bytes = rest;
    }
    Ok(entries)
}

/// Each entry keeps its position, by which push configs know what they have delivered.
fn entries(old: Vec<old::Entry>, end: u64) -> Result<Entries, Unreadable> {
    let (mut converted, start) = (Entries::default(), end.saturating_sub(old.len() as u64));
    for (entry, position) in old.into_iter().zip(start..end) {
        let entry = match entry {
            old::Entry::Receipt(receipt) => {
                converted.receipts.push(receipt);
                continue;
            }
            old::Entry::Message(message) => Entry::Message(checked(message)?),
            old::Entry::Status { state: number, at, message, failure } => Entry::Status {
                state: state(number)?,
                at: Timestamp::from_micros(at),
                message: message.map(checked).transpose()?,
                failure: failure.map(Json),
            },
            old::Entry::Progress { at, message } => {
                Entry::Progress { at: Timestamp::from_micros(at), message: checked(message)? }
            }
            old::Entry::Chunk { name, part, append, last } => Entry::Chunk { name, part: Json(part), append, last },
            old::Entry::Output { value, parts } => Entry::Output { value: Json(value), parts: output_parts(parts) },
            old::Entry::FailureArtifact(text) => Entry::FailureArtifact(text),
            old::Entry::Evidence { seq, step, stage, outcome, effect, by } => Entry::Evidence(EvidenceEntry {
                seq,
                step,
                stage: STAGES[stage as usize],
                outcome: OUTCOMES[outcome as usize],
                effect,
                by,
                peer: None,
                peer_task: None,
                canceled: None,
            }),
            old::Entry::Call(json) => Entry::Call(Box::new(Cow::Owned(call(json)?))),
            old::Entry::RequestMetadata(metadata) => Entry::RequestMetadata(Json(metadata)),
            old::Entry::Turn(turn) => {
                let old::Turn { text, calls, provider_state } = json::read(turn)?;
                Entry::Turn(Cow::Owned(ModelTurn {
                    text,
                    calls: calls.into_iter().map(model_call).collect(),
                    provider_state: thoughts(&provider_state).unwrap_or(provider_state),
                }))
            }
            old::Entry::ToolResult(content) => Entry::ToolResult(content),
        };
        converted.log.push(position, &entry);
    }
    Ok(converted)
}

const STAGES: [Stage; 4] = [Stage::Model, Stage::Approval, Stage::Budget, Stage::Run];
const OUTCOMES: [Outcome; 5] = [Outcome::Started, Outcome::Ok, Outcome::Paused, Outcome::Denied, Outcome::Failed];
const PAUSE_KINDS: [PauseKind; 6] =
    [PauseKind::Input, PauseKind::Approval, PauseKind::Review, PauseKind::Auth, PauseKind::Budget, PauseKind::Model];

fn state(number: u8) -> Result<TaskState, Unreadable> {
    TaskState::ALL.get(usize::from(number)).copied().ok_or_else(|| Unreadable(format!("there is no state {number}")))
}

/// Format 1 had no checksum, and a message goes into replies as it is stored.
fn checked(message: &str) -> Result<Json<'_>, Unreadable> {
    Json(message).read().map(|serde::de::IgnoredAny| Json(message))
}

fn output_parts(parts: old::OutputParts<'_>) -> OutputParts<'_> {
    match parts {
        old::OutputParts::None => OutputParts::None,
        old::OutputParts::Text => OutputParts::Text,
        old::OutputParts::JsonText => OutputParts::JsonText,
        old::OutputParts::Data(media_type) => OutputParts::Data(media_type),
        old::OutputParts::Both(media_type) => OutputParts::Both(media_type),
    }
}

fn phase(phase: old::Phase) -> Result<Phase, Unreadable> {
    Ok(match phase {
        old::Phase::Ended => Phase::Ended,
        old::Phase::Running { step, stage, effect, runs, is_repeatable } => Phase::Running(Running {
            step: step.into(),
            stage: STAGES[stage as usize],
            effect,
            runs,
            is_repeatable,
            call: None,
            on_expiry: None,
        }),
        old::Phase::Paused { kind, effect, expires, who, call: json } => {
            let who = match who {
                old::Who::Caller => Who::Caller,
                old::Who::Person => Who::Person,
                old::Who::Scope(scope) => Who::scope(scope),
            };
            let (kind, expires) = (PAUSE_KINDS[kind as usize], Timestamp::from_micros(expires));
            Phase::Paused(Arc::new(Paused {
                kind,
                effect,
                expires,
                who,
                call: call(json)?,
                must_be_named: false,
                on_expiry: None,
            }))
        }
    })
}

fn call(json: &str) -> Result<Call, Unreadable> {
    let old::Call { target, fields, answer, message, metadata, unsettled_charge } = json::read(json)?;
    let target = match target {
        old::Target::Skill(id) => Target::Skill(id),
        old::Target::Resume(name) => Target::Resume(name),
        old::Target::Model => Target::Model,
    };
    Ok(Call { answer, metadata, unsettled_charge, ..Call::new(target, fields, message) })
}

/// `None` for a state that the built-in provider did not write, which belongs to a host's own model. An empty list
/// could be either's, and the provider reads it as no thoughts.
fn thoughts(state: &Value) -> Option<Value> {
    let thoughts = Vec::<old::ContentPart>::deserialize(state).ok().filter(|thoughts| !thoughts.is_empty())?;
    let thought = |old| match old {
        old::ContentPart::ThoughtSignature(signature) => Thought::Signature(signature),
        old::ContentPart::ReasoningContent(text) => Thought::Reasoning(text),
        old::ContentPart::Custom { data, .. } => Thought::Block(data),
    };
    serde_json::to_value(ProviderState { thoughts: thoughts.into_iter().map(thought).collect() }).ok()
}

fn model_call(old::ToolCall { id, name, arguments }: old::ToolCall) -> ModelCall {
    ModelCall { id, skill: name, arguments }
}

impl Task {
    /// Takes every entry of the log in order, to learn what format 1 did not keep in the record.
    pub fn add(&mut self, frame: &Frame, entry: &Entry) -> Result<(), Unreadable> {
        self.record.positions.end = frame.position;
        self.record.count(entry, frame.weight());
        match entry {
            Entry::Evidence(EvidenceEntry { stage, outcome, effect, by, .. }) => {
                self.has_been_answered_by_another |=
                    by.is_some_and(|by| by != self.record.owner.id().unwrap_or("anonymous"));
                match (stage, outcome, &mut self.last_started) {
                    (Stage::Run | Stage::Model, Outcome::Started, started) => *started = Some((*effect, false)),
                    (Stage::Budget, Outcome::Paused, Some((started, is_held_up))) => *is_held_up |= started == effect,
                    _ => {}
                }
            }
            Entry::Status { state, message: Some(message), .. }
                if state.is_paused() && self.record.paused().is_some() =>
            {
                match Pause::of(&message.read::<Message>()?).map(|pause| pause.kind) {
                    Some(PauseKind::Budget) => {}
                    kind => self.last_asked_for_review = kind == Some(PauseKind::Review),
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The record, once all `end` entries have been added.
    pub fn finish(self, end: u64) -> Record {
        let mut record = self.record;
        (record.positions.end, record.counts.history_bytes) = (end, self.history_bytes);
        record.counts.scoped_pauses = u32::from(self.has_been_answered_by_another)
            + u32::from(record.paused().is_some_and(|paused| paused.who.is_approver()));
        if let Phase::Paused(paused) = &mut record.phase {
            let paused = Arc::make_mut(paused);
            paused.must_be_named = record.counts.scoped_pauses > 1;
            if paused.kind == PauseKind::Budget {
                paused.call.revises = self.last_asked_for_review && record.counts.drafts > 0;
                paused.call.own_effect =
                    self.last_started.filter(|(_, is_held_up)| *is_held_up).map(|(effect, _)| effect);
            }
        }
        record
    }
}

/// The body of a push config or an account.
pub fn item(kind: ItemKind, body: &[u8]) -> Result<Bytes, Unreadable> {
    if kind == ItemKind::ACCOUNT {
        let old::Account { period, spent } = serde_json::from_slice(body)?;
        return Ok(format::encode(&Account { period, spent }));
    }
    let old::Subscription { config, v0_3, position, failing } = serde_json::from_slice(body)?;
    let (failing_since, failures) = failing.unzip();
    let subscription = Subscription::new(config, "", v0_3, position);
    Ok(format::encode(&Subscription { owner: None, failing_since, failures: failures.unwrap_or(0), ..subscription }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::footprint;
    use crate::task::snapshot::View;

    #[test]
    fn a_read_of_an_upgraded_task_reserves_memory_for_its_artifacts() {
        let record = Record::new(Uuid::max(), Caller::anonymous(), "context".into());
        let mut task = Task {
            record,
            history_bytes: 0,
            last_started: None,
            last_asked_for_review: false,
            has_been_answered_by_another: false,
        };
        let (part, mut log) = ("x".repeat(1 << 20), OpenLog::default());
        let chunk = Entry::Chunk { name: "a", part: Json(&part), append: false, last: true };
        log.push(0, &chunk);
        task.add(&log.frames().next().unwrap(), &chunk).unwrap();
        assert!(footprint::of_snapshot(&task.finish(1), View::WHOLE) > 3 << 20);
    }
}
