//! An agent with each kind of argument and pause, and a way to post to it with no socket.

use a2a_runtime::http;
use a2a_runtime::prelude::*;
use a2a_runtime::store::MemoryStore;
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::LazyLock;
use tower::ServiceExt;

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(tag = "kind")]
enum Tree {
    Leaf { size: u64, pair: Option<(i8, f64)> },
    Fork { branches: BTreeMap<String, Tree> },
}

struct Target;

#[a2a_agent(name = "target")]
impl Target {
    /// Takes text.
    #[skill(default, accepts = ["image/*"])]
    async fn echo(&self, text: String) -> String {
        text
    }

    /// Takes a recursive type.
    #[skill]
    async fn tree(&self, tree: Tree, count: Option<i64>) -> (Tree, Option<i64>) {
        (tree, count)
    }

    /// Waits for an approval.
    #[skill(approval = caller)]
    async fn gate(&self) {}

    /// Waits for a review.
    #[skill]
    async fn draft(&self) -> Step<String> {
        TargetContinuation::revise().review("draft".into())
    }

    /// Waits for a value.
    #[skill]
    async fn ask(&self) -> Step<String> {
        TargetContinuation::count().ask("How many?")
    }

    #[resume]
    async fn revise(&self, #[answer] _tree: Tree) -> String {
        "revised".into()
    }

    #[resume]
    async fn count(&self, #[answer] count: u8) -> String {
        count.to_string()
    }
}

static SERVER: LazyLock<(tokio::runtime::Runtime, axum::Router)> = LazyLock::new(|| {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let server =
        Server::new(Target).store(MemoryStore::with_capacity(5000)).pause_ttl(std::time::Duration::from_secs(5));
    let router = runtime.block_on(server.router()).unwrap();
    (runtime, router)
});

/// The first reply or event, or `null` if it nests too deep to read. No input may cause an internal error.
pub fn post(path: &str, body: &[u8]) -> Value {
    let (runtime, router) = &*SERVER;
    let request = http::Request::post(path)
        .header("content-type", "application/json")
        .body(axum::body::Body::from(body.to_vec()))
        .unwrap();
    let bytes = runtime.block_on(async {
        let response = router.clone().oneshot(request).await.unwrap();
        axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap()
    });
    let first = str::from_utf8(&bytes).unwrap().lines().next().unwrap().trim_start_matches("data: ");
    serde_json::from_str::<&serde_json::value::RawValue>(first).expect("every reply is JSON");
    let reply: Value = serde_json::from_str(first).unwrap_or_default();
    assert!(reply["error"]["code"] != -32603 && reply["error"]["code"] != 500, "{reply}");
    assert!(reply["result"]["task"]["metadata"]["error"]["code"] != "internal", "{reply}");
    reply
}
