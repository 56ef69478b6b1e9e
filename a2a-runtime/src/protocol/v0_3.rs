//! A2A 0.3, as a translation of JSON to and from 1.0.

use super::{Artifact, Content, Error, Event, Message, Part, PushConfig, Role, Task, TaskState, TaskStatus};
use base64::Engine;
use serde_json::{Value, json};

/// The parameters of `message/send`, spelled as in 1.0.
pub fn read_send(mut params: Value) -> Result<Value, Error> {
    if let Some(message) = params.get_mut("message").and_then(Value::as_object_mut) {
        if message.get("role").is_none_or(|role| role != "user") {
            return Err(Error::invalid("message.role", "must be \"user\" in A2A 0.3"));
        }
        message.insert("role".into(), "ROLE_USER".into());
        for (index, part) in message.get_mut("parts").and_then(Value::as_array_mut).into_iter().flatten().enumerate() {
            *part = read_part(part.take()).ok_or_else(|| {
                Error::invalid(
                    format!("message.parts[{index}]"),
                    "must be of kind `text`, `data` or `file`, and hold the field of that name; a file holds `bytes` or `uri`",
                )
            })?;
        }
    }
    if let Some(configuration) = params.get_mut("configuration").and_then(Value::as_object_mut) {
        let blocking = configuration.remove("blocking").unwrap_or_default();
        if !blocking.is_boolean() && !blocking.is_null() {
            return Err(Error::invalid("configuration.blocking", "must be true or false"));
        }
        configuration.insert("returnImmediately".into(), (blocking == false).into());
        if let Some(config) =
            configuration.remove("pushNotificationConfig").or(configuration.remove("push_notification_config"))
        {
            configuration.insert("taskPushNotificationConfig".into(), read_config(config));
        }
    }
    Ok(params)
}

/// The parameters of `message/send`.
#[cfg(feature = "client")]
pub fn send(request: &super::SendRequest) -> Value {
    let configuration = &request.configuration;
    let configuration = json!({
        "blocking": !configuration.return_immediately,
        "historyLength": configuration.history_length,
        "acceptedOutputModes": configuration.accepted_output_modes,
    });
    let message = request.message.as_ref().map(message);
    set_fields(json!({"message": message, "configuration": set_fields(configuration), "metadata": request.metadata}))
}

/// A task, a message or an update, as an event spelled as in 1.0. `None` if it is none of them.
#[cfg(feature = "client")]
pub fn read_event(mut event: Value) -> Option<Value> {
    let name = match event["kind"].as_str()? {
        "task" => "task",
        "message" => "message",
        "status-update" => "statusUpdate",
        "artifact-update" => "artifactUpdate",
        _ => return None,
    };
    respell(&mut event)?;
    Some(Value::from_iter([(name, event)]))
}

/// Respells an object's parts, role and state, and those of the objects that A2A nests in it.
#[cfg(feature = "client")]
fn respell(object: &mut Value) -> Option<()> {
    for (key, value) in object.as_object_mut().into_iter().flatten() {
        match (key.as_str(), value) {
            ("parts", Value::Array(parts)) => {
                *parts = parts.drain(..).map(read_part).collect::<Option<_>>()?;
            }
            ("role", Value::String(role)) => *role = format!("ROLE_{}", role.to_uppercase()),
            ("state", Value::String(state)) if state == "unknown" => *state = TaskState::Unspecified.as_str().into(),
            ("state", Value::String(state)) => {
                *state = format!("TASK_STATE_{}", state.to_uppercase().replace('-', "_"))
            }
            ("status" | "message" | "artifact", inner) => respell(inner)?,
            ("history" | "artifacts", Value::Array(items)) => items.iter_mut().try_for_each(respell)?,
            _ => {}
        }
    }
    Some(())
}

fn read_part(mut part: Value) -> Option<Value> {
    let part = part.as_object_mut()?;
    let stated = part.remove("kind").filter(|kind| !kind.is_null());
    let is_meant = |kind: &&str| {
        stated.as_ref().is_none_or(|stated| stated == kind) && part.get(*kind).is_some_and(|content| !content.is_null())
    };
    let kind = ["text", "data", "file"].into_iter().find(is_meant)?;
    let (mut content, metadata) = (part.remove(kind)?, part.remove("metadata"));
    let mut read = if kind == "file" {
        let has_one_source = content["bytes"].is_null() != content["uri"].is_null();
        let file = content.as_object_mut().filter(|_| has_one_source)?;
        // The Python SDK's models write `mime_type` unless they are dumped by alias.
        let renamed = [
            ("bytes", "raw"),
            ("uri", "url"),
            ("mime_type", "mediaType"),
            ("mimeType", "mediaType"),
            ("name", "filename"),
        ];
        renamed
            .into_iter()
            .filter_map(|(old, new)| Some((new, file.remove(old).filter(|value| !value.is_null())?)))
            .collect()
    } else {
        Value::from_iter([(kind, content)])
    };
    read["metadata"] = metadata.unwrap_or_default();
    Some(read)
}

fn read_config(mut config: Value) -> Value {
    if let Some(authentication) = config.get_mut("authentication").and_then(Value::as_object_mut) {
        let schemes = authentication.remove("schemes").unwrap_or_default();
        authentication.insert("scheme".into(), schemes[0].clone());
    }
    config
}

/// The parameters of `tasks/pushNotificationConfig/set`, spelled as in 1.0.
pub fn read_set_config(mut params: Value) -> Result<Value, Error> {
    let config = params.get_mut("pushNotificationConfig").map(Value::take).filter(Value::is_object);
    let mut config = read_config(config.ok_or_else(|| Error::invalid("pushNotificationConfig", "is required"))?);
    config["taskId"] = params["taskId"].take();
    Ok(config)
}

/// The parameters of the methods that get and list configs, spelled as in 1.0.
pub fn read_config_request(params: &Value) -> Value {
    json!({"taskId": params["id"], "id": params["pushNotificationConfigId"]})
}

/// The parameters of `tasks/pushNotificationConfig/delete`, spelled as in 1.0.
pub fn read_delete_config(params: &Value) -> Result<Value, Error> {
    let named = Some(read_config_request(params)).filter(|request| request["id"].is_string());
    named.ok_or_else(|| Error::invalid("pushNotificationConfigId", "is required"))
}

pub fn config(config: &PushConfig) -> Value {
    let authentication =
        config.authentication.as_ref().map(|authentication| json!({"schemes": [authentication.scheme]}));
    let inner = set_fields(json!({"id": config.id, "url": config.url, "authentication": authentication}));
    json!({"taskId": config.task_id, "pushNotificationConfig": inner})
}

/// `is_last` marks the status update that ends a stream.
pub fn event(event: &Event, is_last: bool) -> Value {
    match event {
        Event::Task(whole) => task(whole),
        Event::Message(reply) => message(reply),
        Event::StatusUpdate(update) => set_fields(json!({
            "kind": "status-update",
            "taskId": update.task_id,
            "contextId": update.context_id,
            "status": status(&update.status),
            "final": is_last,
            "metadata": update.metadata,
        })),
        Event::ArtifactUpdate(update) => json!({
            "kind": "artifact-update",
            "taskId": update.task_id,
            "contextId": update.context_id,
            "artifact": artifact(&update.artifact),
            "append": update.append,
            "lastChunk": update.last_chunk,
        }),
    }
}

pub fn task(task: &Task) -> Value {
    set_fields(json!({
        "kind": "task",
        "id": task.id,
        "contextId": task.context_id,
        "status": status(&task.status),
        "artifacts": task.artifacts.iter().map(artifact).collect::<Value>(),
        "history": task.history.iter().map(message).collect::<Value>(),
        "metadata": task.metadata,
    }))
}

fn status(status: &TaskStatus) -> Value {
    let state = match status.state {
        TaskState::Unspecified => "unknown".into(),
        state => state.as_str().trim_start_matches("TASK_STATE_").to_lowercase().replace('_', "-"),
    };
    set_fields(json!({"state": state, "message": status.message.as_ref().map(message), "timestamp": status.timestamp}))
}

fn message(message: &Message) -> Value {
    let mut written = set_fields(json!({
        "kind": "message",
        "messageId": message.message_id,
        "contextId": message.context_id,
        "taskId": message.task_id,
        "role": if message.role == Role::Agent { "agent" } else { "user" },
        "metadata": message.metadata,
        "extensions": message.extensions,
        "referenceTaskIds": message.reference_task_ids,
    }));
    written["parts"] = message.parts.iter().map(part).collect();
    written
}

fn artifact(artifact: &Artifact) -> Value {
    let parts = match artifact.parts.as_slice() {
        // An output's text part already says what its data part cannot in this version.
        [text, Part { content: Content::Data(data), .. }]
            if !data.is_object() && text.as_text() == Some(&format!("{data}\n")) =>
        {
            &artifact.parts[..1]
        }
        parts => parts,
    };
    json!({"artifactId": artifact.artifact_id, "name": artifact.name, "parts": parts.iter().map(part).collect::<Value>()})
}

fn part(part: &Part) -> Value {
    let file = |key: &str, content: &str| {
        set_fields(json!({key: content, "mimeType": part.media_type, "name": part.filename}))
    };
    let (kind, content) = match &part.content {
        Content::Text(text) => ("text", text.as_str().into()),
        Content::Data(object @ Value::Object(_)) => ("data", object.clone()),
        // A data part of this version holds only an object.
        Content::Data(other) => ("text", format!("{other}\n").into()),
        Content::Raw(bytes) => ("file", file("bytes", &base64::engine::general_purpose::STANDARD.encode(bytes))),
        Content::Url(url) => ("file", file("uri", url)),
    };
    let mut written = set_fields(json!({"kind": kind, "metadata": part.metadata}));
    written[kind] = content;
    written
}

/// The object without its nulls, empty lists and empty objects.
fn set_fields(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| {
            !(value.is_null()
                || value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(|inner| inner.is_empty()))
        });
    }
    object
}
