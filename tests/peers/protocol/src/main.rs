//! An echo agent on `a2a-protocol-sdk` with its SQLite store, which does not sync at each commit.

use a2a_protocol_sdk::prelude::*;
use a2a_protocol_sdk::server::{serve::serve_with_addr, store::SqliteTaskStore};

struct Echo;

agent_executor!(Echo, |cx, queue| async {
    let emit = EventEmitter::new(cx, queue);
    emit.artifact("output", cx.message.parts.clone(), None, Some(true)).await?;
    emit.status(TaskState::Completed).await
});

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let store = SqliteTaskStore::new("sqlite:tasks.db?mode=rwc").await?;
    let handler = RequestHandlerBuilder::new(Echo).with_task_store(store).without_agent_card().build()?;
    let address = serve_with_addr("127.0.0.1:0", JsonRpcDispatcher::new(handler.into())).await?;
    eprintln!("listening on http://{address}/");
    std::future::pending().await
}
