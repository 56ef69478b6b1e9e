//! The arguments of a `transient` skill are never stored.

use crate::at_rest::{holds, postgres_bytes, sqlite_bytes};
use crate::common::*;
use a2a_runtime::client::Connection;
use a2a_runtime::store::MemoryStore;
use a2a_runtime::{BoxError, Budget, Charge, PeerCall, Verdict, async_trait};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

const PIN: &str = "PIN-MARKER";

fn unlock(pin: &str) -> Value {
    skill("unlock", json!({"pin": pin}))
}

fn replay(task: &Value, input: Value, granted: bool) -> Value {
    let resume = json!({"continuation": task.continuation().with("input", input), "approval": {"granted": granted}});
    message(json!([])).with("metadata", json!({"resume": resume})).to(task)
}

/// Sends the PIN in each way that a caller might, rightly and wrongly. Returns all that the server then shows.
async fn use_the_pin(client: &Client) -> String {
    let (granted, denied) = (client.send(unlock(PIN)).await, client.send(unlock(PIN)).await);
    assert_eq!(client.send(replay(&granted, json!({"pin": PIN}), true)).await.output(), "unlocked 10");
    assert_eq!(client.send(replay(&denied, json!({"pin": PIN}), false)).await.failure(), "denied");
    let mistakes = [
        format!(r#"{{"skill": "unlock", "pin": ["{PIN}"]}}"#),
        format!(r#"{{"skill": "unlock", "{PIN}": 1}}"#),
        format!(r#"{{"skill": "unlock {PIN}"}}"#),
        format!(r#"{{"skill": "unlok", "pin": "{PIN}"}}"#),
        format!(r#"{{"skill": "unlock", "pin": "{PIN}""#),
    ];
    for mistake in mistakes {
        assert_eq!(client.send(text(&mistake)).await.state(), "REJECTED");
    }
    let waiting = client.send(text(&format!(r#"{{"skill": "unlock", "pin": "{PIN}"}}"#))).await;
    assert_refused(&waiting, &client.answer(&waiting, &format!("yes, with {PIN}")).await, "neither");
    let (earlier, add) = (format!(r#"{{"skill": "unlock", "pin": "{PIN}"}}"#), r#"{"skill": "add", "a": 1, "b": 2}"#);
    let marked = |text: &str| json!({"text": text, "metadata": {"is_user_input": true}});
    for transcript in [
        text(&format!("user: {earlier}\nassistant: Done.\nuser: {add}")),
        message(json!([marked(&earlier), {"text": "Done."}, marked(add)])),
    ] {
        assert_eq!(client.send(transcript).await.output().trim(), r#"{"sum":3}"#);
    }
    client.send(text("STORED-MARKER")).await;
    client.result("ListTasks", json!({"includeArtifacts": true})).await.to_string()
}

#[tokio::test]
async fn no_file_log_or_reply_holds_them() {
    let (probe, client) = start(probe().env("PROBE_AUTH", 1).env("RUST_LOG", "trace")).await;
    let (shown, stored) = (use_the_pin(&client.caller("a")).await, sqlite_bytes(&probe.database()));
    assert!(shown.contains("This message was not stored.") && holds(&stored, "STORED-MARKER"));
    assert!(!shown.contains(PIN) && !holds(&stored, PIN) && !probe.log().contains(PIN));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_file_of_postgres_holds_them() {
    let url = a2a_tests::postgres::database().await;
    let (_probe, client) = start(probe().env("PROBE_AUTH", 1).env("A2A_STORE", &url)).await;
    use_the_pin(&client.caller("a")).await;
    let stored = postgres_bytes(&url).await;
    assert!(holds(&stored, "STORED-MARKER") && !holds(&stored, PIN));
}

#[tokio::test]
async fn a_grant_must_bring_the_same_arguments_again_also_after_a_restart() {
    let (mut probe, client) = started().await;
    let gate = client.send(unlock("1234")).await;
    assert_eq!(gate["status"]["message"]["metadata"]["needsReplay"], true);
    let client = probe.restart().await;
    assert_refused(&gate, &client.answer(&gate, "yes").await, "metadata.resume.continuation.input");
    for other in [json!({"pin": "1235"}), json!({"pin": 5}), json!({})] {
        let refusal = client.try_send(replay(&gate, other, true)).await;
        assert_eq!((refusal.code(), refusal.fields()), (-32602, vec!["message.metadata.resume.continuation.input"]));
    }
    let grant = replay(&gate, json!({"pin": "1234"}), true);
    let done = client.send(grant.clone()).await;
    assert_eq!((done.output(), client.send(grant).await), ("unlocked 4", done.clone()));
    assert_eq!(probe.effect_words(), ["unlock"]);
}

#[tokio::test]
async fn a_transcript_that_names_no_such_skill_is_left_whole() {
    let transcript = "user: Is it unlocked?\nassistant: No.\nuser: Thanks.";
    assert_eq!(serve(Server::new(Probe::default())).await.0.send(text(transcript)).await.output(), transcript);
}

#[tokio::test]
async fn a_transcript_need_not_name_an_agents_only_skill() {
    struct Safe;

    #[a2a_agent]
    impl Safe {
        /// Takes a code, and asks which drawer to open.
        #[skill(transient)]
        fn open(&self, _code: String) -> Step<String> {
            SafeContinuation::opened().ask("Which drawer?")
        }

        #[resume]
        fn opened(&self, #[answer] drawer: String) -> String {
            drawer
        }
    }

    let (client, _) = serve(Server::new(Safe)).await;
    let (asked, marked) =
        (client.send(text(PIN)).await, |text| json!({"text": text, "metadata": {"is_user_input": true}}));
    let ended = client.send(message(json!([marked(PIN), {"text": "Which drawer?"}, marked("top")])).to(&asked)).await;
    assert!(ended.output() == "top" && !ended.to_string().contains(PIN), "{ended}");
}

#[tokio::test]
async fn a_denial_needs_no_arguments() {
    let (client, _) = serve(Server::new(Probe::default())).await;
    assert_eq!(client.answer(&client.send(unlock("1234")).await, "no").await.failure(), "denied");
}

#[tokio::test]
async fn a_rejection_names_the_field_but_not_its_value() {
    let (client, _) = serve(Server::new(Probe::default())).await;
    let rejected = client.send(text(r#"{"skill": "unlock", "pin": [7]}"#)).await;
    let advice = r#"Check `pin`. Send this as text: {"skill": "unlock", "pin": <string>}"#;
    assert_eq!(rejected.says(), format!("The arguments of `unlock` are wrong. {advice}"));
}

#[tokio::test]
async fn a_peers_question_that_needs_them_is_not_passed_on() {
    let peer = Connection::in_process(Probe::default()).await.unwrap();
    let (client, _) = serve(Server::new(Probe::default()).peer(a2a_tests::probe::PEER, peer)).await;
    assert_eq!(client.send(relay(json!({"skill": "unlock", "pin": "1"}))).await.output(), "peer: paused");
}

struct Vault;

#[a2a_agent(client)]
impl Vault {
    /// Opens for a person with a key file, at a cost.
    #[skill(transient, approval = person, cost = 1)]
    fn open(&self, cx: &Context, turns: f64, key: File) -> String {
        format!("{turns} turns of {:?}, in {} parts", key.bytes(), cx.message().parts.len())
    }

    /// Says what its message said.
    #[skill(transient)]
    fn whisper(&self, cx: &Context, word: String) -> bool {
        cx.message().parts[0].as_data() == Some(&json!({"word": word}))
    }
}

/// Refuses the first charge, or never answers it.
struct Slow {
    charges: Arc<AtomicU8>,
    hangs: bool,
}

#[async_trait]
impl Budget for Slow {
    async fn charge(&self, _: Charge<'_>) -> Result<Verdict, BoxError> {
        match self.charges.fetch_add(1, Ordering::Relaxed) {
            0 if self.hangs => std::future::pending().await,
            0 => Ok(Verdict::Refused("Not yet.".into())),
            _ => Ok(Verdict::Charged),
        }
    }
}

#[tokio::test]
async fn the_typed_client_replays_arguments_and_files_for_an_approval_and_a_budget() -> Result<(), BoxError> {
    let budget = Slow { charges: Arc::default(), hangs: false };
    let vault = VaultClient::from(Connection::in_process_with(Vault, |server| server.budget(budget)).await?);
    assert!(vault.whisper("psst".into()).await?);
    let gate = vault.open(2.0, File::new([7], "application/pkcs8")).await?.paused()?;
    assert!(gate.approve().await.is_err_and(|refusal| refusal.to_string().contains("person")));
    let held_up = gate.approve().by_person().await?.paused()?;
    assert_eq!(held_up.answer(()).await?.done()?, "2 turns of Some([7]), in 2 parts");
    Ok(())
}

#[tokio::test]
async fn a_client_with_no_types_replays_a_call_that_it_made_in_text() -> Result<(), BoxError> {
    let probe = Connection::in_process(Probe::default()).await?;
    let gate = probe.call(PeerCall::text(r#"{"skill": "unlock", "pin": "123"}"#)).await?.paused()?;
    assert_eq!(gate.approve().await?.done()?.text(), "unlocked 3");
    Ok(())
}

#[tokio::test]
async fn a_grant_cannot_bring_another_file_and_a_stop_during_the_charge_asks_again() {
    let (store, charges) = (MemoryStore::new(), Arc::new(AtomicU8::new(0)));
    let start = || {
        let server = Server::new(Vault).budget(Slow { charges: charges.clone(), hangs: true });
        serve_as_set(server.store(store.clone()).shutdown_grace(Duration::ZERO))
    };
    let key = |raw| json!({"raw": raw, "mediaType": "application/pkcs8"});
    let by_person = json!({"data": {"granted": true}, "metadata": {STRUCTURED_INPUT: {"type": "structured_input", "answered_by": "person"}}});
    let grant = |task: &Value, raw| replay(task, json!({"turns": 2.0}), true).with("parts", [&by_person, &key(raw)]);
    let (client, handle) = start().await;
    let gate = client.send(message(json!([{"data": {"skill": "open", "turns": 2}}, key("Bw==")]))).await;
    assert_eq!(client.try_send(grant(&gate, "CA==")).await.code(), -32602);
    client.start(grant(&gate, "Bw==")).await;
    eventually("the charge", async || (charges.load(Ordering::Relaxed) == 1).then_some(())).await;
    handle.shut_down().await;

    let (client, _) = start().await;
    let asks_again = client.get(&gate).await;
    assert_eq!(asks_again.continuation()["kind"], "budget");
    assert_eq!(client.send(grant(&asks_again, "Bw==")).await.output(), "2 turns of Some([7]), in 2 parts");
}
