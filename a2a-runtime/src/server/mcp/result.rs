//! A task as the result of a tool.

use super::files::block;
use super::form::Question;
use super::request::Request;
use super::standing::{Standing, words};
use super::tools::Tools;
use crate::protocol::{Content, Error, Part, Task, TaskState};
use crate::task::spans::OUTPUT;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

pub fn of(request: &Request, tools: &Tools, task: Task, standing: Standing) -> CallToolResult {
    match standing {
        Standing::Ended => ended(task),
        Standing::Asks(pause) => asking(request, tools, Question::of(&task, *pause)),
        Standing::Runs | Standing::Waits => {
            let whom = task.status.state.is_paused().then_some("It waits for someone else to answer this: ");
            let status = format!("{}{}", whom.unwrap_or_default(), words(&task.status).unwrap_or_default());
            let (id, how) = (&task.id, how_to_check(tools, &task.id));
            let message = format!("{}\n\n{how}", format!("The task has not ended yet. {status}").trim_end());
            unfinished(json!({"taskId": id, "status": "working", "message": message}), Vec::new())
        }
    }
}

pub fn how_to_check(tools: &Tools, task: &str) -> String {
    format!("Do not call the tool again. To check on it later, call `{}` with the taskId {task}.", tools.check.name)
}

/// A refusal is a result, since a model does not get to read the errors of the protocol.
pub fn of_error(error: &Error) -> CallToolResult {
    failed(error.message.clone())
}

fn failed(text: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}

pub fn of_parts(parts: Vec<Part>) -> CallToolResult {
    CallToolResult::success(parts.into_iter().map(block).collect())
}

/// Puts a question to a client that has no forms, or says how to get its form.
pub fn asking(request: &Request, tools: &Tools, question: Question) -> CallToolResult {
    let Question { pause, message, schema, .. } = question;
    let (task, id, resume, answer) = (&pause.task_id, &pause.effect_id, &tools.resume.name, &tools.answer.name);
    let how = match (request.shows_forms, pause.needs_replay) {
        (true, false) => format!("When the user is ready to answer, call `{resume}` with the taskId {task}."),
        (true, true) => "Its arguments were not stored. When the user is ready, call the tool again.".into(),
        (false, _) if pause.is_for_person => format!(
            "Only a person can grant this, in a client that shows forms. To refuse or give up, call `{answer}` with \
             the taskId {task}, the pauseId {id} and the answer \"/cancel\"."
        ),
        (false, needs_replay) => format!(
            "Ask the user. Then call `{answer}` with the taskId {task}, the pauseId {id}{} and an answer that fits \
             this schema: {schema}",
            if needs_replay { ", the same `arguments` again," } else { "" }
        ),
    };
    let message = format!("The task waits for an answer.\n\n{message}\n\n{how}");
    let facts =
        json!({"taskId": task, "status": "input_required", "pauseId": id, "schema": schema, "message": message});
    unfinished(facts, pause.files.into_iter().map(Part::from).collect())
}

fn unfinished(facts: Value, files: Vec<Part>) -> CallToolResult {
    let message = Part::text(facts["message"].as_str().unwrap_or_default());
    let mut result = of_parts([vec![message], files].concat());
    result.structured_content = Some(json!({"unfinished": facts}));
    result
}

fn ended(mut task: Task) -> CallToolResult {
    if let Some(failure) = task.failure() {
        let data = failure.data.map(|data| format!(" {data}")).unwrap_or_default();
        return failed(format!("{} (error `{}`){data}", failure.message, failure.code));
    }
    let said = words(&task.status);
    if task.status.state == TaskState::Canceled {
        return failed(format!("The task was canceled. {}", said.unwrap_or_default()).trim_end().into());
    }
    task.artifacts.sort_by_key(|artifact| artifact.artifact_id != OUTPUT);
    let output = task.artifacts.first_mut().filter(|artifact| artifact.artifact_id == OUTPUT);
    let structured = output.and_then(|output| take_data(&mut output.parts));
    let mut parts: Vec<_> = task.artifacts.into_iter().flat_map(|artifact| artifact.parts).collect();
    if parts.is_empty() {
        parts.push(Part::text(said.unwrap_or_else(|| "Done.".into())));
    }
    let mut result = of_parts(parts);
    result.structured_content = structured;
    result
}

/// A result that is JSON has a text part, and then a data part with the same value.
fn take_data(output: &mut Vec<Part>) -> Option<Value> {
    let [Part { content: Content::Text(text), .. }, Part { content: Content::Data(data), .. }] = &mut output[..] else {
        return None;
    };
    text.truncate(text.trim_end().len());
    let data = data.take();
    output.pop();
    Some(data)
}
