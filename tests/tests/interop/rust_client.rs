//! The official Rust client, over both bindings.

use crate::probe_binary;
use a2a::{Message, Part, Role, SendMessageRequest, SendMessageResponse, StreamResponse, Task, TaskState};
use a2a_client::agent_card::AgentCardResolver;
use a2a_client::{A2AClient, A2AClientFactory, Transport};
use a2a_tests::probe::chunk;
use futures_util::TryStreamExt;
use serde_json::json;

const BINDINGS: [&str; 2] = ["JSONRPC", "HTTP+JSON"];

type Client = A2AClient<Box<dyn Transport>>;

async fn connect(base: &str, binding: &str) -> Client {
    let card = AgentCardResolver::new(None).resolve(base).await.unwrap();
    let factory = A2AClientFactory::builder().preferred_bindings(vec![binding.into()]).build();
    let (client, interface) = factory.create_from_card_with_interface(&card).await.unwrap();
    assert_eq!((interface.protocol_binding.as_str(), interface.protocol_version.as_str()), (binding, "1.0"));
    client
}

fn request(part: Part, task: Option<&Task>) -> SendMessageRequest {
    let message = Message { task_id: task.map(|task| task.id.clone()), ..Message::new(Role::User, vec![part]) };
    SendMessageRequest { message, configuration: None, metadata: None, tenant: None }
}

async fn send(client: &Client, part: Part, task: Option<&Task>) -> Task {
    match client.send_message(&request(part, task)).await.unwrap() {
        SendMessageResponse::Task(task) => task,
        other => panic!("not a task: {other:?}"),
    }
}

/// The task with its last status, and the text of its artifact updates.
async fn stream(client: &Client, part: Part, task: Option<&Task>) -> (Task, String) {
    let mut events = client.send_streaming_message(&request(part, task)).await.unwrap();
    let Some(StreamResponse::Task(mut task)) = events.try_next().await.unwrap() else { panic!("no task came first") };
    let mut text = String::new();
    while let Some(event) = events.try_next().await.unwrap() {
        match event {
            StreamResponse::StatusUpdate(update) => task.status = update.status,
            StreamResponse::ArtifactUpdate(update) => {
                text.extend(update.artifact.parts.iter().filter_map(Part::as_text))
            }
            other => panic!("not an update: {other:?}"),
        }
    }
    (task, text)
}

#[tokio::test]
async fn answers_pauses() {
    let mut probe = probe_binary();
    let base = probe.start().await.base;
    for binding in BINDINGS {
        let client = connect(&base, binding).await;
        let task = send(&client, Part::data(json!({"skill": "greet"})), None).await;
        assert_eq!(task.status.state, TaskState::InputRequired);
        let task = send(&client, Part::text("Ada"), Some(&task)).await;
        assert!(task.status.message.as_ref().and_then(Message::text).unwrap().starts_with("How many times?"));
        let task = send(&client, Part::data(json!({"times": 2})), Some(&task)).await;
        assert_eq!(task.status.state, TaskState::Completed);
        assert_eq!(task.artifacts.unwrap()[0].parts[0].as_text(), Some("hello Ada x2"));
    }
}

#[tokio::test]
async fn streams_chunks_and_pauses() {
    let mut probe = probe_binary();
    let base = probe.start().await.base;
    for binding in BINDINGS {
        let client = connect(&base, binding).await;
        let (task, text) = stream(&client, Part::data(json!({"skill": "chunks", "count": 50})), None).await;
        assert_eq!((task.status.state, text), (TaskState::Completed, (0..50).map(chunk).collect()));

        let (task, _) = stream(&client, Part::data(json!({"skill": "wipe", "target": "disk"})), None).await;
        assert_eq!(task.status.state, TaskState::InputRequired);
        let (task, text) = stream(&client, Part::text("yes"), Some(&task)).await;
        assert_eq!((task.status.state, text.as_str()), (TaskState::Completed, "wiped disk"));
    }
}

#[tokio::test]
async fn sees_the_code_of_a_refusal() {
    let mut probe = probe_binary();
    let base = probe.start().await.base;
    for binding in BINDINGS {
        let client = connect(&base, binding).await;
        let again = request(Part::text("again"), Some(&send(&client, Part::text("hello"), None).await));
        assert_eq!(client.send_message(&again).await.unwrap_err().code, -32004, "{binding}");
        assert_eq!(
            client.send_streaming_message(&again).await.err().map(|error| error.code),
            Some(-32004),
            "{binding}"
        );
    }
}
