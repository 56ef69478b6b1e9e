//! A read skips the versions of artifacts that have been replaced.

use crate::common::*;
use a2a_tests::faulty::FaultyStore;
use std::sync::atomic::Ordering;

/// An artifact's name, and the chunks of its next version.
type Version = (String, Vec<String>);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Round {
    versions: Vec<Version>,
    draft: String,
}

struct Writer;

#[a2a_agent]
impl Writer {
    /// Writes the versions, with their chunks mixed, and offers a draft.
    #[skill]
    async fn write(&self, cx: &Context, versions: Vec<Version>, draft: String) -> Step<String> {
        self.revise(cx, Round { versions, draft }).await
    }

    #[resume]
    async fn revise(&self, cx: &Context, #[answer] round: Round) -> Step<String> {
        let Round { versions, draft } = round;
        let mut writers = Vec::from_iter(versions.into_iter().map(|(name, chunks)| (cx.artifact(name), chunks)));
        for index in 0..3 {
            for (writer, chunks) in writers.iter_mut().filter(|(_, chunks)| index < chunks.len()) {
                writer.append(chunks[index].clone()).await;
            }
            cx.progress("Writing.").await;
        }
        WriterContinuation::revise().review(draft)
    }
}

async fn round(client: &Client, task: Option<&Value>, versions: &[Version], draft: &str) -> Value {
    let arguments = json!({"versions": versions, "draft": draft});
    let message =
        task.map_or_else(|| skill("write", arguments.clone()), |task| data(json!({"feedback": arguments})).to(task));
    let params = json!({"message": message, "configuration": {"historyLength": 0}});
    let reply = client.result("SendMessage", params).await["task"].take();
    assert!(reply.says().starts_with("Please review"), "{}", reply.says());
    reply
}

#[tokio::test]
async fn a_late_round_reads_no_more_than_an_early_one() {
    let store = FaultyStore::default();
    let (client, _) = serve_as_set(Server::new(Writer).store(store.clone())).await;
    let (large, version) = ("x".repeat(20_000), |name: &str, text: &str| (name.to_owned(), vec![text.to_owned()]));
    let task = round(&client, None, &[version("sources", "written once")], "first").await;
    let mut read = Vec::new();
    for _ in 0..40 {
        let reply = round(&client, Some(&task), &[version("changes", &large)], &large).await;
        assert_eq!(reply.artifact("sources")["parts"][0]["text"], "written once");
        read.push(store.page_bytes_read.swap(0, Ordering::Relaxed));
    }
    assert!(read[39] < read[3] * 3 / 2, "{read:?}");
}

#[tokio::test]
async fn a_task_shows_the_last_version_of_each_artifact_in_the_order_of_the_first() {
    let (client, _) = serve(Server::new(Writer)).await;
    for (seed, names) in [2, 5, 30].into_iter().cycle().take(9).enumerate() {
        let (mut random, mut task) = (fastrand::Rng::with_seed(seed as u64), None);
        let mut expected = Vec::<(String, String)>::new();
        for _ in 0..15 {
            let count = random.usize(0..5);
            let names = random.choose_multiple((0..names).map(|name| format!("artifact {name}")), count);
            let mut chunk = || random.alphabetic().to_string().repeat(1 << random.u8(0..14));
            let versions: Vec<Version> = (names.into_iter().zip((1..=3).cycle()))
                .map(|(name, chunks)| (name, (0..chunks).map(|_| chunk()).collect()))
                .collect();
            let draft = chunk();
            let written = versions.iter().map(|(name, chunks)| (name.clone(), chunks.concat()));
            for (name, text) in written.chain([("output".into(), draft.clone())]) {
                match expected.iter_mut().find(|(known, _)| *known == name) {
                    Some((_, known)) => *known = text,
                    None => expected.push((name, text)),
                }
            }
            let reply = task.insert(round(&client, task.as_ref(), &versions, &draft).await);
            let shown =
                |artifact: &Value| (artifact["name"].string().into(), artifact["parts"][0]["text"].string().into());
            assert!(reply["artifacts"].items().iter().map(shown).eq(expected.clone()), "seed {seed}");
        }
    }
}
