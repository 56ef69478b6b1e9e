//! The tools: one for each skill, and three that come back to a task.

use super::files;
use super::request::message;
use crate::agent::caller::Caller;
use crate::agent::contract::{Contract, FileParameter, OutputKind, Skill};
use crate::agent::schema;
use crate::input::Form;
use crate::input::catalog::{Catalog, check_scope};
use crate::protocol::{Message, Part, Result};
use crate::task::call::Target;
use rmcp::model::{JsonObject, Tool, ToolAnnotations, object};
use serde_json::{Value, json};
use std::borrow::Cow;
use std::sync::Arc;

pub struct Tools {
    /// In the order of the contract's skills.
    skills: Vec<Tool>,
    with_headers: Vec<Tool>,
    pub check: Tool,
    pub resume: Tool,
    pub answer: Tool,
    /// Whether a call can return before its task has ended.
    has_unfinished_calls: bool,
}

pub enum Named<'a> {
    Skill(&'a Skill),
    Check,
    Resume,
    Answer,
}

impl Tools {
    pub fn new(catalog: &Catalog) -> Self {
        let skills = &catalog.contract.skills;
        let may_be_unfinished = |skill: &Skill| {
            let costs = catalog.callable(&Target::Skill(skill.id.clone())).is_some_and(|own| own.method.cost > 0);
            skill.output.may_pause || skill.approval.is_some() || skill.review || skill.retried || costs
        };
        let [check, resume, answer] = own_tools().map(|mut tool| {
            // A skill keeps its name.
            while catalog.skill(&tool.name).is_some() {
                tool.name += "_";
            }
            tool
        });
        let tools: Vec<_> = skills.iter().map(|skill| tool(skill, may_be_unfinished(skill))).collect();
        let has_headers = |tool: &&Tool| json!(tool.input_schema).to_string().contains("x-mcp-header");
        Self {
            with_headers: tools.iter().filter(has_headers).cloned().collect(),
            skills: tools,
            has_unfinished_calls: skills.iter().any(may_be_unfinished),
            check,
            resume,
            answer,
        }
    }

    /// The same for every client of a caller, as the specification asks.
    pub fn listed_for(&self, contract: &Contract, caller: &Caller) -> Vec<Tool> {
        let skills = contract.skills.iter().zip(&self.skills).filter(|(skill, _)| check_scope(skill, caller).is_ok());
        let to_go_on = [&self.resume, &self.answer].into_iter().filter(|_| self.has_unfinished_calls);
        skills.map(|(_, tool)| tool).chain([&self.check]).chain(to_go_on).cloned().collect()
    }

    /// The tool, if its author has asked for an argument to be repeated in a header. `rmcp` then compares the two.
    pub fn with_headers(&self, name: &str) -> Option<Tool> {
        self.with_headers.iter().find(|tool| tool.name.eq_ignore_ascii_case(name.trim())).cloned()
    }

    pub fn named<'a>(&self, catalog: &'a Catalog, name: &str) -> Option<Named<'a>> {
        let own = [(&self.check, Named::Check), (&self.resume, Named::Resume), (&self.answer, Named::Answer)];
        let own = || own.into_iter().find(|(tool, _)| tool.name.eq_ignore_ascii_case(name.trim()));
        catalog.skill(name).map(Named::Skill).or_else(|| Some(own()?.1))
    }
}

/// The message that calls a skill with a tool's arguments.
pub fn call_of(skill: &Skill, mut arguments: JsonObject) -> Result<Message> {
    let files = files::take(&mut arguments, &file_parameters(skill))?;
    let mut call = message([Part::data(arguments.into())].into_iter().chain(files).collect());
    call.metadata.insert("skill".into(), skill.id.as_str().into());
    Ok(call)
}

/// A skill that has `accepts` and no parameter for files reads them from its context. Its tool takes them as `files`.
fn file_parameters(skill: &Skill) -> Cow<'_, [FileParameter]> {
    let name = String::from("files");
    if !skill.files.is_empty() || skill.accepts.is_empty() || skill.input["properties"].get(&name).is_some() {
        return Cow::Borrowed(&skill.files);
    }
    vec![FileParameter { name, description: String::new(), is_list: true, least: 0, most: None }].into()
}

/// It has no hints of what the skill does, since only its author knows that. Clients then assume the worst. A skill's
/// `idempotent` is no such hint: it holds for one effect id, and each call has a new one.
fn tool(skill: &Skill, may_be_unfinished: bool) -> Tool {
    let mut input = skill.input.clone();
    input["type"] = "object".into();
    for parameter in &*file_parameters(skill) {
        input["properties"][&parameter.name] = files::schema(parameter, &skill.accepts);
        if parameter.least > 0 {
            input["required"] = schema::required(&input).chain([&*parameter.name]).collect();
        }
    }
    let mut tool = Tool::new(skill.id.clone(), skill.description.clone(), object(input)).with_title(&skill.name);
    tool.annotations = skill.approval.as_ref().map(|_| ToolAnnotations::new().destructive(true));
    tool.output_schema = output_schema(skill, may_be_unfinished).map(|schema| Arc::new(object(schema)));
    tool
}

/// Every result of a tool must fit its schema, also one which says that the task has not ended. Clients take `null` for
/// a missing result, so a type that allows it has no schema.
fn output_schema(skill: &Skill, may_be_unfinished: bool) -> Option<Value> {
    let own = skill.output.schema.as_ref().filter(|_| skill.output.kind == OutputKind::Json)?;
    if !own.is_object() || Form::new(own.clone()).ok()?.check(Value::Null).is_ok() {
        return None;
    }
    let mut whole = own.clone();
    if may_be_unfinished {
        let mut finished = object(whole);
        finished.retain(|key, _| key != "$schema" && key != "$defs");
        let unfinished = json!({"type": "object", "required": ["unfinished"], "properties": {"unfinished": {
            "type": "object", "description": "The task has not ended. Its `message` says how to go on.",
        }}});
        whole = schema::standalone(&json!({"anyOf": [finished, unfinished]}), own);
    }
    if schema::is_always(own, "object") {
        whole["type"] = "object".into();
    }
    Some(whole)
}

fn own_tools() -> [Tool; 3] {
    let task_id = json!({"type": "string", "description": "The task's id, from an earlier result."});
    let input = |properties: Value, required: &[&str]| {
        object(json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}))
    };
    let of_a_task = || input(json!({"taskId": task_id}), &["taskId"]);
    let answer = json!({
        "taskId": task_id,
        "pauseId": {"type": "string", "description": "The id of the question, from the result that asked it."},
        "answer": {"description": "An object that fits the question's schema, or \"/cancel\" to give the task up."},
        "arguments": {"type": "object", "description": "The arguments of the first call, if the question asks for them."},
    });
    [
        Tool::new("check_task", "Says how an earlier call stands, and gives its result if it has ended.", of_a_task())
            .with_annotations(ToolAnnotations::new().read_only(true).open_world(false)),
        Tool::new(
            "continue_task",
            "Waits a little for an earlier call that has not ended. If that has a question, it is put to the user.",
            of_a_task(),
        ),
        Tool::new(
            "answer",
            "Passes on the user's answer to a question that a result has asked. Use it only when a result says so.",
            input(answer, &["taskId", "pauseId", "answer"]),
        )
        .with_annotations(ToolAnnotations::new().destructive(true)),
    ]
}
