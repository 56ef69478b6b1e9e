//! The least that any server must do: parse the request and return a finished task.

use axum::serve::ListenerExt;
use axum::{Json, Router, routing::post};
use serde_json::{Value, json};

async fn echo(Json(request): Json<Value>) -> Json<Value> {
    let artifacts = json!([{"artifactId": "output", "parts": request["params"]["message"]["parts"]}]);
    let task = json!({"id": "task", "contextId": "context", "status": {"state": "TASK_STATE_COMPLETED"}, "artifacts": artifacts});
    Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": {"task": task}}))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    eprintln!("listening on http://{}/", listener.local_addr()?);
    Ok(axum::serve(listener.tap_io(|socket| _ = socket.set_nodelay(true)), Router::new().route("/a2a", post(echo)))
        .await?)
}
