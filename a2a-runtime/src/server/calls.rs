//! The protocol's operations, whichever binding and version named them.

use super::app::App;
use super::request::Version;
use super::request_log::Serving;
use crate::agent::caller::Caller;
use crate::agent::card::shortened;
use crate::engine::Reservation;
#[cfg(feature = "push")]
use crate::engine::operations::push_configs;
use crate::engine::operations::{self, Events, Origin, Page, Sent, check_tenant};
use crate::input::Losses;
use crate::machine::access::Actor;
use crate::protocol::json::{read, reader};
use crate::protocol::{
    Configuration, Error, ErrorKind, Message, Metadata, PushConfig, SendRequest, TaskRequest, spelling,
};
use crate::task::snapshot::{Snapshot, View};
use futures_util::FutureExt;
use http::request::Parts;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::panic::AssertUnwindSafe;
use tracing::Instrument;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Send,
    SendStreaming,
    Get,
    List,
    Cancel,
    Subscribe,
    CreatePushConfig,
    GetPushConfig,
    ListPushConfigs,
    DeletePushConfig,
    ExtendedCard,
}

impl Operation {
    /// Its name in A2A 1.0.
    pub fn name(self) -> &'static str {
        match self {
            Self::Send => "SendMessage",
            Self::SendStreaming => "SendStreamingMessage",
            Self::Get => "GetTask",
            Self::List => "ListTasks",
            Self::Cancel => "CancelTask",
            Self::Subscribe => "SubscribeToTask",
            Self::CreatePushConfig => "CreateTaskPushNotificationConfig",
            Self::GetPushConfig => "GetTaskPushNotificationConfig",
            Self::ListPushConfigs => "ListTaskPushNotificationConfigs",
            Self::DeletePushConfig => "DeleteTaskPushNotificationConfig",
            Self::ExtendedCard => "GetExtendedAgentCard",
        }
    }
}

/// An object of parameters, spelled as in 1.0, within the limit on nesting.
pub enum Params {
    Json(String),
    Value(Value),
}

/// An operation and its parameters, as a binding read them from a request.
pub struct Invocation<'a> {
    pub operation: Operation,
    pub params: Params,
    /// The request's JSON as it came.
    pub body: String,
    pub caller: Caller,
    pub memory: &'a mut Reservation,
    pub version: Version,
    pub structured_input: bool,
}

pub enum Answer {
    Once(Output),
    Stream(Events),
}

/// The result of an operation. It serializes as in A2A 1.0.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Output {
    Sent(Sent),
    Task(Box<Snapshot>),
    #[cfg_attr(not(feature = "push"), allow(dead_code))]
    PushConfig(PushConfig),
    #[cfg_attr(not(feature = "push"), allow(dead_code))]
    #[serde(rename_all = "camelCase")]
    PushConfigs {
        configs: Vec<PushConfig>,
        next_page_token: String,
    },
    #[cfg_attr(not(feature = "push"), allow(dead_code))]
    Empty {},
    Page(Page),
    Json(Value),
}

impl Params {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        // Tracking the path costs allocations, so only a failure pays for it.
        match self {
            Self::Json(json) => read(json).or_else(|_| read_tracking(json)),
            Self::Value(value) => T::deserialize(value).or_else(|_| read_tracking(&value.to_string())),
        }
    }
}

/// A [`SendRequest`], with the fields of a message that callers put beside it by mistake. Ignoring one of those would
/// start a task in place of an answer.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SendParams {
    #[serde(deserialize_with = "spelling::text")]
    tenant: Option<String>,
    #[serde(deserialize_with = "spelling::object")]
    message: Option<Message>,
    #[serde(deserialize_with = "spelling::object_or_default")]
    configuration: Configuration,
    #[serde(deserialize_with = "spelling::or_default")]
    metadata: Metadata,
    #[serde(alias = "task_id")]
    task_id: Value,
    #[serde(alias = "context_id")]
    context_id: Value,
    #[serde(alias = "reference_task_ids")]
    reference_task_ids: Value,
}

impl SendParams {
    fn checked(self) -> Result<SendRequest, Error> {
        let check = |field: &str, beside: &Value, inside: &dyn Fn() -> Value| {
            if beside.is_null() || beside == "" || *beside == json!([]) || *beside == inside() {
                return Ok(());
            }
            Err(Error::invalid(field, format!("belongs inside the message, as `message.{field}`")))
        };
        if let Some(message) = &self.message {
            check("taskId", &self.task_id, &|| json!(message.task_id))?;
            check("contextId", &self.context_id, &|| json!(message.context_id))?;
            check("referenceTaskIds", &self.reference_task_ids, &|| json!(message.reference_task_ids))?;
        }
        let Self { tenant, message, configuration, metadata, .. } = self;
        Ok(SendRequest { tenant, message, configuration, metadata })
    }
}

fn read_tracking<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_path_to_error::deserialize(&mut reader(json)).map_err(|error| {
        let description = error.inner().to_string();
        let cause = description.rsplit_once(" at line ").map_or(&*description, |(cause, _)| cause);
        Error::invalid(shortened(&error.path().to_string(), 200), shortened(cause, 300))
    })
}

pub async fn call(app: &App, call: Invocation<'_>, request: &mut Parts) -> Result<Answer, Error> {
    let (operation, serving) = (call.operation, Serving::begin(&app.engine, call.operation.name()));
    let span = match operation {
        #[cfg(feature = "otel")]
        Operation::Send | Operation::SendStreaming => {
            crate::otel::request_span(&request.headers, &app.engine.setup.catalog.contract.name)
        }
        _ => tracing::debug_span!("request", operation = operation.name()),
    };
    let answer = std::pin::pin!(dispatch(app, call, request));
    // An author's `Deserialize` or choice of skill runs here, and may panic.
    let answer = AssertUnwindSafe(answer).catch_unwind().instrument(span).await;
    serving.end(answer.unwrap_or_else(|_| Err(ErrorKind::Internal.because("The agent failed with an internal error."))))
}

/// The larger of the rare calls are boxed, since every request moves this future.
async fn dispatch(app: &App, call: Invocation<'_>, request: &mut Parts) -> Result<Answer, Error> {
    let Invocation { operation, params, body, caller, memory, version, structured_input } = call;
    let (engine, v0_3) = (&app.engine, version == Version::V0_3);
    let actor = Actor::Caller(caller.clone());
    // A send can wait for days with no memory reserved, so it keeps neither the body nor the parameters.
    let mut read_send = |params: Params, body: String| {
        let send = params.parse::<SendParams>()?.checked()?;
        let (extensions, losses) = (std::mem::take(&mut request.extensions), Losses::of(&body));
        Ok::<_, Error>((Origin { extensions, structured_input, losses, v0_3, ..actor.clone().into() }, send))
    };
    let output = match operation {
        Operation::Send => {
            let sent = read_send(params, body).map(|(origin, send)| operations::send(engine, origin, memory, send))?;
            Output::Sent(sent.await?)
        }
        Operation::SendStreaming => {
            let (origin, send) = read_send(params, body)?;
            return Box::pin(operations::send_streaming(engine, origin, memory, send)).await.map(Answer::Stream);
        }
        Operation::Subscribe => {
            let events = operations::subscribe(engine, &actor, memory, params.parse()?, View::WHOLE);
            return Box::pin(events).await.map(Answer::Stream);
        }
        Operation::Get => {
            Output::Task(Box::pin(operations::get(engine, &actor, memory, params.parse()?)).await?.into())
        }
        Operation::Cancel => {
            Output::Task(Box::pin(operations::cancel(engine, &actor, memory, params.parse()?)).await?.into())
        }
        Operation::List => Output::Page(Box::pin(operations::list(engine, &actor, memory, params.parse()?)).await?),
        Operation::ExtendedCard => {
            check_tenant(params.parse::<TaskRequest>()?.tenant.as_ref())?;
            extended_card(app, &caller, request, v0_3)?
        }
        #[cfg(feature = "push")]
        operation if engine.pushes() => Box::pin(push_config(app, operation, &actor, &params, v0_3)).await?,
        _ => return Err(operations::push_is_off()),
    };
    Ok(Answer::Once(output))
}

fn extended_card(app: &App, caller: &Caller, request: &Parts, v0_3: bool) -> Result<Output, Error> {
    let (contract, deployment) = (&app.engine.setup.catalog.contract, app.deployment(request, v0_3)?);
    if !contract.has_extended_card(&deployment) {
        let kind = if v0_3 { ErrorKind::ExtendedCardNotConfigured } else { ErrorKind::Unsupported };
        return Err(kind.because("This agent has no extended card; its public one is whole."));
    }
    Ok(Output::Json(contract.card_for(caller, &deployment)))
}

#[cfg(feature = "push")]
async fn push_config(
    app: &App,
    operation: Operation,
    actor: &Actor,
    params: &Params,
    v0_3: bool,
) -> Result<Output, Error> {
    let engine = &app.engine;
    match operation {
        Operation::CreatePushConfig => {
            push_configs::create(engine, actor, params.parse()?, v0_3).await.map(Output::PushConfig)
        }
        Operation::GetPushConfig if v0_3 => old_push_config(app, actor, params.parse()?).await.map(Output::PushConfig),
        Operation::GetPushConfig => push_configs::get(engine, actor, params.parse()?).await.map(Output::PushConfig),
        Operation::DeletePushConfig => {
            push_configs::delete(engine, actor, params.parse()?).await.map(|()| Output::Empty {})
        }
        _ => {
            let (configs, next_page_token) = push_configs::list(engine, actor, params.parse()?).await?;
            Ok(Output::PushConfigs { configs, next_page_token })
        }
    }
}

/// In 0.3 a request need not name a config. It then means the one that was set with no id, or else the first.
#[cfg(feature = "push")]
async fn old_push_config(app: &App, actor: &Actor, request: crate::protocol::PushRequest) -> Result<PushConfig, Error> {
    if !request.id.is_empty() {
        return push_configs::get(&app.engine, actor, request).await;
    }
    let (configs, _) = push_configs::list(&app.engine, actor, request).await?;
    let meant = configs.into_iter().min_by_key(|config| config.id != config.task_id);
    meant.ok_or_else(|| ErrorKind::TaskNotFound.because("The task has no push notification config."))
}
