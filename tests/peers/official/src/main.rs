//! An echo agent on the official Rust SDK, in its cheapest form: one event, the finished task.
//!
//! The text `wait` gives a task that works for ever, to subscribe to.

use a2a::{A2AError, Artifact, Part, StreamResponse, Task, TaskState, TaskStatus};
use a2a_server::jsonrpc::jsonrpc_router;
use a2a_server::{AgentExecutor, DefaultRequestHandler, ExecutorContext, InMemoryTaskStore};
use axum::serve::ListenerExt;
use futures_util::stream::{self, BoxStream, StreamExt};

type Events = BoxStream<'static, Result<StreamResponse, A2AError>>;

struct Echo;

fn task(cx: ExecutorContext, state: TaskState, artifacts: Option<Vec<Artifact>>) -> Events {
    let (status, history) =
        (TaskStatus { state, message: None, timestamp: None }, cx.message.map(|message| vec![message]));
    let task = Task { id: cx.task_id, context_id: cx.context_id, status, artifacts, history, metadata: None };
    stream::iter([Ok(StreamResponse::Task(task))]).boxed()
}

impl AgentExecutor for Echo {
    fn execute(&self, cx: ExecutorContext) -> Events {
        let parts = match cx.message.as_ref().and_then(|message| message.text()).unwrap_or_default() {
            "wait" => return task(cx, TaskState::Working, None).chain(stream::pending()).boxed(),
            text => vec![Part::text(text)],
        };
        let output = Artifact {
            artifact_id: "output".into(),
            name: None,
            description: None,
            parts,
            metadata: None,
            extensions: None,
        };
        task(cx, TaskState::Completed, Some(vec![output]))
    }

    fn cancel(&self, cx: ExecutorContext) -> Events {
        task(cx, TaskState::Canceled, None)
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let routes = jsonrpc_router(DefaultRequestHandler::new(Echo, InMemoryTaskStore::new()).into());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    eprintln!("listening on http://{}/", listener.local_addr()?);
    Ok(axum::serve(listener.tap_io(|socket| _ = socket.set_nodelay(true)), axum::Router::new().nest("/a2a", routes))
        .await?)
}
