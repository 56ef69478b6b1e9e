//! The agent for the official test kit, which says what it wants by the prefix of a message's id.

use a2a_runtime::Push;
use a2a_runtime::prelude::*;
use a2a_runtime::protocol::{Message, Metadata};
use std::time::Duration;

struct Conformance;

/// Behaves as the A2A test kit expects.
#[a2a_agent(name = "conformance")]
impl Conformance {
    /// Does what the prefix of the message's id asks for.
    #[skill(default, accepts = ["*/*"])]
    async fn act(&self, cx: &Context, #[serde(flatten)] _anything: Metadata) -> Step<String> {
        let is = |prefix| cx.message().message_id.starts_with(prefix);
        let file = |part: Part| cx.artifact("file").finish(part.named("output.txt"));
        match () {
            () if is("tck-input-required") => return ConformanceContinuation::answered().ask("What next?"),
            () if is("tck-auth-required") => return ConformanceContinuation::authorized().authorize("Sign in."),
            () if is("tck-artifact-text") => return Step::done("Generated text content".into()),
            () if is("tck-artifact-file-url") => file(Part::url("https://example.com/output.txt", "text/plain")).await,
            () if is("tck-artifact-file") => file(Part::bytes("Generated file content", "text/plain")).await,
            () if is("tck-artifact-data") => {
                cx.artifact("data").finish(Part::data(serde_json::json!({"key": "value", "count": 42}))).await
            }
            () if is("tck-delayed-complete") => tokio::time::sleep(Duration::from_secs(2)).await,
            () if is("test-resubscribe-message-id") => tokio::time::sleep(Duration::from_secs(4)).await,
            () => {}
        }
        Step::done("Done.".into())
    }

    /// Answers with a direct message.
    #[skill(accepts = ["*/*"])]
    async fn respond(&self, #[serde(flatten)] _anything: Metadata) -> Reply {
        Reply::new("Direct message response")
    }

    #[resume]
    async fn answered(&self, cx: &Context, #[answer] _anything: ()) -> Step<String> {
        self.act(cx, Metadata::new()).await
    }

    // The message that ends this pause is not passed on, so there is no prefix to act on.
    #[resume]
    async fn authorized(&self, #[answer] _nothing: ()) -> String {
        "Done.".into()
    }
}

#[tokio::main]
async fn main() -> Result<(), ServeError> {
    let choose = |message: &Message| message.message_id.starts_with("tck-message-response").then(|| "respond".into());
    let push = Push::to(|address| address.is_loopback());
    Server::new(Conformance).choose_skill(choose).v0_3(false).push(push).serve().await
}
