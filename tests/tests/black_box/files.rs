//! Files as arguments, answers, state and results.

use crate::common::*;
use a2a_runtime::client::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const ODD_NAME: &str = "../\"<b>\n'; drop table.txt";

fn text_file(text: &str) -> Value {
    json!(File::new(text, "text/plain").named(ODD_NAME))
}

/// A call with these file parts.
pub fn with_files(mut message: Value, files: impl IntoIterator<Item = Value>) -> Value {
    message["parts"].as_array_mut().unwrap().extend(files);
    message
}

fn for_parameter(name: &str, file: Value) -> Value {
    file.with("metadata", json!({"parameter": name}))
}

#[tokio::test]
async fn a_file_goes_in_waits_through_a_kill_and_comes_out_under_its_name() {
    let mut process = probe();
    for words in ["short", &"long ".repeat(300), &"longer ".repeat(30_000)] {
        let client = process.restart().await;
        let task = client.send(with_files(call("upper"), [text_file(words)])).await;
        let done = process.restart().await.answer(&task, "yes").await;
        assert_eq!(done.artifact("output")["parts"], json!([text_file(&words.to_uppercase())]));
    }
}

#[tokio::test]
async fn a_missing_or_wrong_file_is_a_bad_argument_by_name() {
    let (client, _) = serve(Server::new(Probe::default())).await;
    let image = json!(File::new("x", "image/png"));
    for (files, why) in
        [(vec![], "has none"), (vec![image], "image/png"), (vec![text_file("a"), text_file("b")], "has 2")]
    {
        let as_data = client.try_send(with_files(call("upper"), files.clone())).await;
        assert_eq!((as_data.code(), as_data.fields()), (-32602, vec!["file"]));
        let as_text = client.send(with_files(text(r#"{"skill": "upper"}"#), files)).await;
        assert_eq!(as_text.failure(), "invalid_input");
        assert!(["`file`", "text/plain", why].iter().all(|words| as_text.says().contains(words)), "{}", as_text.says());
    }
    let shouting = text_file("a").with("mediaType", " Text/Plain; charset=UTF-8");
    assert_eq!(client.send(with_files(call("upper"), [shouting])).await.state(), "INPUT_REQUIRED");
}

#[tokio::test]
async fn the_card_says_which_files_a_skill_takes_and_gives() {
    let card = serve(Server::new(Probe::default())).await.0.card().await;
    let find = |list: &Value, key: &str| list.items().iter().find(|entry| entry[key] == "upper").unwrap().clone();
    let declared = find(&card["capabilities"]["extensions"][0]["params"]["skills"], "skillId");
    assert_eq!(declared["files"], json!([{"name": "file", "isList": false, "least": 1, "most": 1}]));
    assert_eq!(
        (&declared["returnsFiles"], &find(&card["skills"], "id")["outputModes"][0]),
        (&json!(true), &json!("*/*"))
    );
    assert!(card["description"].string().contains("upper() with file parts (file)"));
}

pub struct Archive;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Folder {
    #[serde(rename = "a/~b")]
    papers: Vec<File>,
}

#[a2a_agent(client)]
impl Archive {
    /// Returns all that it is given.
    #[skill(accepts = ["text/*"])]
    fn bundle(&self, title: String, #[serde(rename = "front")] cover: Option<File>, pages: Vec<File>) -> Vec<File> {
        cover.map(|cover| cover.named(title)).into_iter().chain(pages).collect()
    }

    /// Carries a file through so many pauses.
    #[skill]
    fn carry(&self, file: File, pauses: u8) -> Step<Option<File>> {
        self.carried(Folder { papers: vec![file] }, pauses, ())
    }

    #[resume(idempotent)]
    fn carried(&self, mut folder: Folder, left: u8, #[answer] _go_on: ()) -> Step<Option<File>> {
        if left == 0 {
            return Step::done(folder.papers.pop());
        }
        let deadline = ArchiveContinuation::timed_out(Folder { papers: folder.papers.clone() });
        ArchiveContinuation::carried(folder, left - 1).or_after(HOUR, deadline).ask("More?")
    }

    #[resume]
    fn timed_out(&self, mut folder: Folder) -> Option<File> {
        folder.papers.pop()
    }

    /// Asks for a signed copy of a form.
    #[skill]
    fn sign(&self) -> Step<File> {
        ArchiveContinuation::signed().attach(File::new("form", "text/plain")).ask("Sign this.")
    }

    #[resume(accepts = ["application/pdf"])]
    fn signed(&self, #[answer] copy: File) -> Step<File> {
        ArchiveContinuation::signed().review(copy)
    }

    /// Needs an approver.
    #[skill(approval = scope("approve"))]
    fn publish(&self, _paper: File) {}

    /// Needs an approval, and takes any JSON.
    #[skill(approval = caller)]
    fn execute(&self, job: Value) -> Step<Value> {
        ArchiveContinuation::edited().review(job)
    }

    #[resume]
    fn edited(&self, #[answer] job: Value) -> Value {
        job
    }

    /// Offers a draft, which feedback can replace with nothing.
    #[skill]
    fn propose(&self) -> Step<Option<File>> {
        ArchiveContinuation::replaced().review(Some(File::new("draft", "text/plain")))
    }

    #[resume]
    fn replaced(&self, #[answer] other: Option<File>) -> Option<File> {
        other
    }

    /// Shows a file in so many questions.
    #[skill]
    fn show(&self, file: File, times: u8) -> Step<()> {
        self.shown(file, times, ())
    }

    #[resume]
    fn shown(&self, file: File, left: u8, #[answer] _go_on: ()) -> Step<()> {
        match left {
            0 => Step::done(()),
            _ => ArchiveContinuation::shown(file.clone(), left - 1).attach(file).ask("Seen it?"),
        }
    }
}

#[tokio::test]
async fn with_several_parameters_each_file_names_its_own() {
    let (client, _) = serve(Server::new(Archive)).await;
    let bundle = |files: Vec<Value>| with_files(skill("bundle", json!({"title": "T"})), files);
    let labelled = vec![for_parameter("pages", text_file("1")), for_parameter("front", text_file("0"))];
    let done = client.send(bundle(labelled)).await;
    assert_eq!(done.artifact("output")["parts"], json!([text_file("0").with("filename", "T"), text_file("1")]));
    for unclear in [text_file("1"), for_parameter("page", text_file("1"))] {
        assert_eq!(client.try_send(bundle(vec![unclear])).await.fields(), ["message.parts.metadata.parameter"]);
    }
    assert_eq!(client.send(bundle(vec![])).await.get("artifacts"), None);
}

#[tokio::test]
async fn a_file_is_an_answer_and_feedback() {
    let (client, _) = serve(Server::new(Archive)).await;
    let (asked, copy) = (client.send(call("sign")).await, json!(File::new("signed", "application/pdf")));
    assert_eq!(asked["status"]["message"]["parts"][1], json!(File::new("form", "text/plain")));
    assert!(asked.says().contains("one file part of type application/pdf"));
    let bad = [
        (json!([{"text": "here"}]), "`copy`"),
        (json!([text_file("x")]), "text/plain"),
        (json!([{"data": copy}, copy]), "data"),
    ];
    for (parts, why) in bad {
        assert_refused(&asked, &client.send(message(parts).to(&asked)).await, why);
    }
    let draft = client.send(message(json!([{"text": "Here it is."}, copy])).to(&asked)).await;
    assert!(draft.says().contains("<6 bytes>"), "{}", draft.says());
    assert_refused(
        &draft,
        &client.send(message(json!([{"text": "accept"}, copy])).to(&asked)).await,
        "do not say the same",
    );
    assert_eq!(client.answer(&asked, "accept").await.artifact("output")["parts"], json!([copy]));
}

#[tokio::test]
async fn an_approver_gets_the_file_and_a_question_without_its_bytes() {
    let (client, _) = serve(Server::new(Archive).authenticator(tokens())).await;
    let gate = client.caller("a").send(with_files(call("publish"), [text_file(&"x".repeat(9000))])).await;
    let seen = client.caller("c").get(&gate).await;
    assert_eq!(seen["status"]["message"]["parts"][1], text_file(&"x".repeat(9000)));
    assert!(seen.says().contains("<9000 bytes>") && seen.says().contains(&json!(ODD_NAME).to_string()));
    client.caller("c").answer(&gate, "yes").await;
    client.caller("a").until(&gate, "COMPLETED").await;
}

#[tokio::test]
async fn a_file_in_state_is_stored_once_however_many_steps_carry_it() {
    let stored_after = async |pauses: u8| {
        let (folder, file) = (tempfile::tempdir().unwrap(), json!(File::new(vec![7; 1 << 20], "a/b")));
        let (path, clock) = (folder.path().join("tasks.db"), ManualClock::new());
        let (client, handle) =
            serve_as_set(Server::new(Archive).clock(clock).store_url(format!("sqlite:{}", path.display()))).await;
        let task = client.send(with_files(skill("carry", json!({"pauses": pauses})), [file.clone()])).await;
        for _ in 1..pauses {
            client
                .result("SendMessage", json!({"message": text("on").to(&task), "configuration": {"historyLength": 0}}))
                .await;
        }
        handle.advance(HOUR).await.unwrap();
        assert!(client.get(&task).await.artifact("output")["parts"] == json!([file]));
        handle.shut_down().await;
        path.metadata().unwrap().len() as f64
    };
    let (one, ten) = (stored_after(1).await, stored_after(10).await);
    assert!(ten < 1.05 * one, "{ten} bytes against {one}");
}

#[tokio::test]
async fn a_file_by_url_stays_a_url() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let file = json!(File::at_url(format!("http://{}/file", listener.local_addr().unwrap()), "a/b"));
    let (client, _) = serve(Server::new(Archive)).await;
    let task = client.send(with_files(skill("carry", json!({"pauses": 1})), [file.clone()])).await;
    assert_eq!(client.answer(&task, "on").await.artifact("output")["parts"], json!([file]));
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err(), "it was fetched");
}

#[tokio::test]
async fn the_typed_client_takes_and_gives_files() -> Result<(), BoxError> {
    let archive = ArchiveClient::from(Connection::in_process(Archive).await?);
    let (page, copy) = (File::new("1", "text/csv"), File::new("signed", "application/pdf").named(ODD_NAME));
    let bundle = archive.bundle("T".into(), Some(page.clone()), vec![page.clone(), page.clone()]).await?;
    assert_eq!(bundle, [page.clone().named("T"), page.clone(), page.clone()]);
    assert_eq!(archive.bundle("T".into(), None, vec![page.clone()]).await?, std::slice::from_ref(&page));
    assert_eq!(archive.bundle("T".into(), None, vec![]).await?, []);
    assert_eq!(archive.carry(page.clone(), 0).await?.done()?, Some(page));
    let asked = archive.sign().await?.paused()?;
    assert_eq!(asked.pause().files, [File::new("form", "text/plain")]);
    let draft = asked.answer(File::new("unsigned", "application/pdf")).await?.paused()?;
    assert_eq!(draft.revise(&copy).await?.paused()?.accept().await?.done()?, copy);
    Ok(())
}

#[tokio::test]
async fn json_that_looks_like_a_file_is_shown_as_it_is() {
    let (client, _) = serve(Server::new(Archive)).await;
    let approval = client.send(skill("execute", json!({"job": {"raw": "DROP TABLE t", "mediaType": "x"}}))).await;
    let review = client.answer(&approval, "yes").await;
    assert!(approval.says().contains("DROP TABLE t") && review.says().contains("DROP TABLE t"));
}

#[tokio::test]
async fn only_an_empty_answer_means_no_file_and_a_rejected_draft_is_not_the_result() -> Result<(), BoxError> {
    let (client, _) = serve(Server::new(Archive)).await;
    let task = client.send(call("propose")).await;
    for (answer, why) in [
        (text("make it shorter"), "no file"),
        (text(r#"{"pages": 2}"#), "has data"),
        (with_files(text("no"), [text_file("other")]), "do not say the same"),
    ] {
        assert_refused(&task, &client.send(answer.to(&task)).await, why);
    }
    assert_eq!(client.answer(&task, "{}").await.output(), "null\n");
    let archive = ArchiveClient::from(Connection::in_process(Archive).await?);
    assert_eq!(archive.propose().await?.paused()?.revise(None::<File>).await?.done()?, None);
    Ok(())
}

#[tokio::test]
async fn a_file_of_an_earlier_turn_or_beside_a_grant_is_not_taken() {
    let (client, _) = serve(Server::new(Archive).authenticator(tokens())).await;
    let (owner, earlier) = (client.caller("a"), json!(File::new("unsigned", "application/pdf")));
    let task = owner.send(call("sign")).await;
    let transcript = message(json!([earlier, {"text": "one moment", "metadata": {"is_user_input": true}}]));
    assert_refused(&task, &owner.send(transcript.to(&task)).await, "has none");

    let task = owner.send(with_files(call("publish"), [text_file("first")])).await;
    let reply = client.caller("c").send(with_files(text("yes"), [text_file("second")]).to(&task)).await;
    assert!(reply.says().contains("it has a file"), "{reply}");
}

#[tokio::test]
async fn attached_files_leave_room_for_answers() {
    let limits = a2a_runtime::Limits { history_bytes: 100_000, artifact_bytes: 300_000, ..Default::default() };
    let (client, _) = serve(Server::new(Archive).limits(limits)).await;
    for (times, end) in [(5, "COMPLETED"), (10, "FAILED")] {
        let mut task =
            client.send(with_files(skill("show", json!({"times": times})), [text_file(&"x".repeat(30_000))])).await;
        while task.state() == "INPUT_REQUIRED" {
            task = client.answer(&task, "seen").await;
        }
        assert_eq!(task.state(), end);
    }
}

#[tokio::test]
async fn files_go_to_a_peer_and_its_draft_comes_back_for_review() {
    let (peer, _) = serve(Server::new(Archive)).await;
    let peer = Connection::discover(&peer.base).await.unwrap();
    let (client, _) = serve(Server::new(Probe::default()).peer(a2a_tests::probe::PEER, peer)).await;
    let (task, copy) =
        (client.send(relay(json!({"skill": "sign"}))).await, json!(File::new("s".repeat(5000), "application/pdf")));
    let review = client.send(with_files(text("Here."), [copy.clone()]).to(&task)).await;
    assert_eq!(review["status"]["message"]["parts"][1], copy);
    assert_eq!(client.answer(&review, "accept").await.state(), "COMPLETED");
}
