//! The official JavaScript client. The script holds the conversations and their assertions.

use crate::probe_binary;
use crate::script::node;

async fn converse(conversation: &str) {
    let mut probe = probe_binary();
    node("javascript.js", &[conversation, &probe.start().await.base]).await;
}

#[tokio::test]
#[ignore = "needs Node and the JavaScript SDK"]
async fn answers_pauses() {
    converse("pauses").await;
}

#[tokio::test]
#[ignore = "needs Node and the JavaScript SDK"]
async fn reads_streams_and_their_errors() {
    converse("stream").await;
}
