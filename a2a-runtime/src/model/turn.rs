//! One turn of a model: its prompt from the task's log, and its tries.

use super::interface::{Item, ModelError, ModelLoop, Preview, Prompt, Tool, ToolCall, Turn};
use crate::agent::card::shortened;
use crate::agent::context::Context;
use crate::agent::contract::{Contract, Skill};
use crate::agent::step::Ending;
use crate::causes::causes;
use crate::machine::step::Ended;
use crate::protocol::json::check_keys;
use crate::protocol::{Failure, Message, Part};
use crate::task::entry::Entry;
use crate::task::files;
use crate::task::format::Unreadable;
use crate::task::log::OpenLog;
use crate::task::spans::OUTPUT;
use crate::task::transcript::{ModelCall, ModelTurn};
use backon::{BackoffBuilder, ExponentialBuilder};
use serde_json::Value;
use std::time::Duration;

pub const RECENT_TASKS: usize = 10;
const LONGEST_RECENT_TEXT: usize = 4000;
const MOST_CALLS: usize = 64;
/// A provider that asks for a longer wait gets a pause instead.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// `transcript` begins with the earlier exchanges. `calls` are the entries of the task's log that hold its turns and their
/// results.
pub async fn take(
    settings: &ModelLoop,
    contract: &Contract,
    context: &Context,
    mut transcript: Vec<Item>,
    calls: &OpenLog,
) -> Ended {
    let internal = |cause: String| Ended::Method(Ending::Internal(cause));
    transcript.push(Item::User(said(context.message())));
    if let Err(cause) = add_turns(&mut transcript, calls) {
        return internal(cause.to_string());
    }
    let tool = |skill: &Skill| Tool {
        name: skill.id.clone(),
        description: skill.description.clone(),
        schema: skill.input.clone(),
    };
    let tools = contract.tools_for(context.caller()).map(tool).collect();
    match try_with_backoff(settings, context, &Prompt { instruction: contract.description.clone(), transcript, tools })
        .await
    {
        Ok(turn) => to_stored(turn).map_or_else(internal, Ended::Turn),
        Err(ModelError::Unavailable { .. }) => Ended::ModelUnavailable,
        Err(ModelError::CutOff) => Ended::Fatal(Failure::new(
            "cut_off",
            "The model's reply was cut off by a length limit or a content filter.",
        )),
        Err(error) => internal(causes(&error)),
    }
}

async fn try_with_backoff(settings: &ModelLoop, context: &Context, prompt: &Prompt) -> Result<Turn, ModelError> {
    let model = (settings.choose)(context);
    let mut delays = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(500))
        .with_jitter()
        .with_max_times(settings.retries)
        .build();
    loop {
        // A writer of its own, so that each try replaces what the last one showed.
        let result = model.turn(prompt, &mut Preview(context.artifact(OUTPUT))).await.and_then(refuse_empty);
        let Err(error @ ModelError::Unavailable { retry_after, .. }) = &result else { return result };
        tracing::warn!("{:?}", causes(error));
        match delays.next().map(|delay| retry_after.unwrap_or(delay)).filter(|delay| *delay <= LONGEST_WAIT) {
            Some(delay) => tokio::time::sleep(delay).await,
            None => return result,
        }
    }
}

/// A turn with neither text nor calls is no answer, and the next try may give one.
fn refuse_empty(turn: Turn) -> Result<Turn, ModelError> {
    if turn.text.trim().is_empty() && turn.calls.is_empty() {
        return Err(ModelError::Unavailable { cause: "the turn has neither text nor calls".into(), retry_after: None });
    }
    Ok(turn)
}

fn to_stored(Turn { text, calls, provider_state }: Turn) -> Result<ModelTurn, String> {
    if calls.len() > MOST_CALLS {
        return Err(format!("the model made {} calls in one turn", calls.len()));
    }
    calls.iter().map(|call| &call.arguments).chain([&provider_state]).try_for_each(check_keys)?;
    let calls = calls.into_iter().map(|ToolCall { id, name, arguments }| ModelCall { id, skill: name, arguments });
    Ok(ModelTurn { text, calls: calls.collect(), provider_state })
}

fn from_stored(ModelTurn { text, calls, provider_state }: ModelTurn) -> Turn {
    let calls = calls.into_iter().map(|ModelCall { id, skill, arguments }| ToolCall { id, name: skill, arguments });
    Turn { text, calls: calls.collect(), provider_state }
}

fn add_turns(transcript: &mut Vec<Item>, log: &OpenLog) -> Result<(), Unreadable> {
    let mut calls = Vec::new().into_iter();
    for entry in log.entries() {
        match entry? {
            Entry::Turn(turn) => {
                let turn = from_stored(turn.into_owned());
                calls = turn.calls.clone().into_iter();
                transcript.push(Item::Model(turn));
            }
            Entry::ToolResult(content) => {
                transcript.extend(calls.next().map(|call| Item::ToolResult { call, content: content.into() }));
            }
            _ => {}
        }
    }
    Ok(())
}

/// A message's text, and its data as JSON.
fn said(message: &Message) -> String {
    let data = message
        .metadata
        .get("input")
        .into_iter()
        .chain(message.latest_turn().iter().filter_map(Part::as_data))
        .map(Value::to_string);
    message.text().map(String::from).into_iter().chain(data).collect::<Vec<_>>().join("\n")
}

/// What a finished task was asked, and what came of it.
pub fn exchange(asked: Option<Message>, output: Option<Value>, failure: Option<Failure>) -> Option<[Item; 2]> {
    let outcome = match output {
        Some(Value::String(text)) => text,
        Some(mut output) => {
            files::describe(&mut output);
            output.to_string()
        }
        None => failure?.message,
    };
    let (asked, text) = (shortened(&said(&asked?), LONGEST_RECENT_TEXT), shortened(&outcome, LONGEST_RECENT_TEXT));
    // Providers refuse an empty message.
    (!asked.trim().is_empty() && !text.trim().is_empty())
        .then(|| [Item::User(asked), Item::Model(Turn { text, ..Turn::default() })])
}
