use crate::Desk;
use a2a_runtime::model::{Item, Model, ModelError, ModelLoop, Preview, Prompt, ToolCall, Turn};
use a2a_runtime::{Allowance, Limits, Server, async_trait};
use a2a_tests::client::*;
use a2a_tests::probe::{Probe, tokens};
use a2a_tests::{eventually, serve, serve_as_set};
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

type Line = Result<Turn, ModelError>;

/// Says its lines in order, and then hangs.
#[derive(Clone, Default)]
pub struct Script {
    lines: Arc<Mutex<VecDeque<Line>>>,
    prompts: Arc<Mutex<Vec<Prompt>>>,
}

#[async_trait]
impl Model for Script {
    async fn turn(&self, prompt: &Prompt, preview: &mut Preview) -> Line {
        self.prompts.lock().unwrap().push(prompt.clone());
        let Some(line) = self.lines.lock().unwrap().pop_front() else { return std::future::pending().await };
        for word in line.as_ref().map_or("half a ", |turn| &turn.text).split_inclusive(' ') {
            preview.push(word).await;
        }
        line
    }
}

impl Script {
    pub fn new(lines: impl Into<VecDeque<Line>>) -> Self {
        Self { lines: Arc::new(Mutex::new(lines.into())), ..Self::default() }
    }

    fn last_prompt(&self) -> Prompt {
        self.prompts.lock().unwrap().last().unwrap().clone()
    }

    /// What it last saw of its calls: each result, or the code of its error.
    pub fn results(&self) -> Value {
        let result = |item| {
            let Item::ToolResult { content, .. } = item else { return None };
            let result: Value = serde_json::from_str(&content).unwrap();
            Some(result.pointer("/error/code").unwrap_or(&result).clone())
        };
        self.last_prompt().transcript.into_iter().filter_map(result).collect()
    }
}

pub fn says(text: &str) -> Line {
    Ok(Turn { text: text.into(), ..Turn::default() })
}

pub fn calls<const N: usize>(calls: [(&str, Value); N]) -> Line {
    let call = |(name, arguments): (&str, Value)| ToolCall { id: format!("call-{name}"), name: name.into(), arguments };
    Ok(Turn { calls: calls.map(call).into(), ..Turn::default() })
}

fn paper(tool: &'static str, name: &str) -> (&'static str, Value) {
    (tool, json!({"paper": name}))
}

fn down() -> Line {
    Err(ModelError::Unavailable { cause: "SECRET".into(), retry_after: Some(Duration::ZERO) })
}

async fn driven(model: impl Into<ModelLoop>) -> (Client, Desk) {
    let desk = Desk::default();
    (serve(Server::new(desk.clone()).authenticator(tokens()).model(model)).await.0.caller("a"), desk)
}

#[tokio::test]
async fn prose_goes_to_the_model_whose_final_text_streams_and_is_the_output() {
    let script =
        Script::new([calls([("math.divide", json!({"a": "8", "b": 2.0})), paper("file", "x")]), says("It is 4.")]);
    let (client, desk) = driven(script.clone()).await;
    let events = client.stream(text("Halve eight.")).await.rest().await;
    let (task, prompt) = (client.get(&events[0]["task"]).await, script.last_prompt());
    assert_eq!(
        (task.output(), script.results(), desk.effects()),
        ("It is 4.", json!([4, null]), vec!["filed x".into()])
    );
    assert_eq!(events.iter().filter(|event| event["artifactUpdate"]["append"] == true).count(), 2);
    assert_eq!(
        (prompt.instruction.as_str(), &prompt.transcript[0]),
        ("You work at a desk.", &Item::User("Halve eight.".into()))
    );
    assert_eq!(prompt.tools[0].schema["required"], json!(["a", "b"]));
    assert_eq!(
        task.evidence(),
        ["model started", "model ok", "run started", "run ok", "run started", "run ok", "model started", "model ok"]
    );
}

#[tokio::test]
async fn a_named_or_default_skill_never_reaches_the_model() {
    let script = Script::default();
    let (client, _) = driven(script.clone()).await;
    assert_eq!(client.send(text(r#"{"skill": "math.divide", "a": 6, "b": 3}"#)).await.output(), "2\n");
    assert_eq!(client.send(text(r#"{"skill": "nothing"}"#)).await.failure(), "no_skill");
    assert_eq!(
        serve(Server::new(Probe::default()).model(script.clone())).await.0.send(text("hi")).await.output(),
        "hi"
    );
    assert_eq!(script.prompts.lock().unwrap().len(), 0);
}

#[tokio::test]
async fn its_mistakes_and_public_errors_go_back_to_it_and_it_gets_only_the_callers_tools() {
    let divide = |arguments| ("math.divide", arguments);
    let wrong = [
        divide(json!({"a": 1})),
        ("file", json!("{\"paper\": ")),
        divide(json!({"a": 1, "b": 0})),
        ("safe", json!({})),
        ("nod", json!({})),
        ("fly", json!({})),
    ];
    let script = Script::new([calls(wrong), says("Sorry."), calls([("safe", Value::Null)]), says("Open.")]);
    let (client, desk) = driven(script.clone()).await;
    let tools = || script.last_prompt().tools.into_iter().map(|tool| tool.name).collect::<Vec<_>>();
    assert_eq!(client.send(text("Try.")).await.output(), "Sorry.");
    assert_eq!(
        script.results(),
        json!(["invalid_input", "invalid_input", "by_zero", "no_skill", "no_skill", "no_skill"])
    );
    assert_eq!((tools().join(" "), desk.effects()), ("math.divide file shred meet draft jam".into(), vec![]));
    client.caller("c").send(text("Try.")).await;
    assert_eq!((tools().len(), desk.effects()), (7, vec!["opened".into()]));
}

#[tokio::test]
async fn the_caller_answers_each_kind_of_pause_and_the_model_sees_only_results() {
    let draft = ("draft", json!({"words": "long"}));
    let script = Script::new([
        calls([paper("shred", "x"), paper("shred", "y"), ("meet", json!({})), draft.clone(), draft]),
        says("Done."),
    ]);
    let (client, desk) = driven(script.clone()).await;
    let task = client.send(text("Tidy up.")).await;
    assert!(task.says().contains(r#"{"paper":"x"}"#));
    for (answer, next) in
        [("no", "approval"), ("yes", "input"), ("Ann", "review"), ("short", "review"), ("accept", "review")]
    {
        assert_eq!(client.answer(&task, answer).await.continuation()["kind"], next);
    }
    assert_eq!(script.prompts.lock().unwrap().len(), 1);
    assert_eq!(client.answer(&task, "").await.output(), "Done.");
    assert_eq!(
        (script.results(), desk.effects()),
        (json!(["denied", null, "Ann", "2 short", "1 long"]), vec!["shredded y".into()])
    );
}

#[tokio::test]
async fn the_loop_resumes_after_restarts_and_repeats_no_finished_call() {
    let (folder, desk) = (tempfile::tempdir().unwrap(), Desk::default());
    let server = || {
        Server::new(desk.clone())
            .store_url(format!("sqlite:{}", folder.path().join("tasks.db").display()))
            .shutdown_grace(Duration::ZERO)
    };
    let (client, handle) = serve_as_set(server().model(Script::new([calls([
        paper("file", "a"),
        paper("shred", "b"),
        paper("file", "c"),
    ])])))
    .await;
    let gate = client.send(text("Tidy up.")).await;
    handle.shut_down().await;

    let (client, handle) = serve_as_set(server()).await;
    assert_eq!(client.try_send(text("yes").to(&gate)).await.code(), -32603, "a build with no model cannot go on");
    handle.shut_down().await;

    let hanging = Script::default();
    let (client, handle) = serve_as_set(server().model(hanging.clone())).await;
    client.start(text("yes").to(&gate)).await;
    eventually("the next turn", async || hanging.prompts.lock().unwrap().first().cloned()).await;
    handle.shut_down().await;

    let script = Script::new([says("Done.")]);
    assert_eq!(serve_as_set(server().model(script.clone())).await.0.until(&gate, "COMPLETED").await.output(), "Done.");
    assert_eq!(
        (script.last_prompt(), desk.effects().join(", ")),
        (hanging.last_prompt(), "filed a, shredded b, filed c".into())
    );
}

#[tokio::test]
async fn running_out_of_turns_pauses_and_an_answer_allows_as_many_again() {
    let script = Script::new(Vec::from_iter((0..5).map(|_| calls([paper("file", "x")])).chain([says("Done.")])));
    let (client, desk) = driven(ModelLoop::new(script).max_turns(2)).await;
    let mut task = client.send(text("File.")).await;
    for filed in [2, 4] {
        assert_eq!(
            (&task["status"]["message"]["metadata"]["reason"], &task.continuation()["kind"]),
            (&json!("max_turns"), &json!("model"))
        );
        assert_eq!(desk.effects().len(), filed);
        task = client.answer(&task, "go on").await;
    }
    assert_eq!(task.output(), "Done.");
}

#[tokio::test]
async fn a_provider_that_stays_down_pauses_the_task_after_bounded_retries() {
    let script = Script::new([down(), down(), down(), says("Back again.")]);
    let (client, _) = driven(ModelLoop::new(script.clone()).retries(1)).await;
    let task = client.send(text("Hello.")).await;
    assert_eq!(
        (&task["status"]["message"]["metadata"]["reason"], script.prompts.lock().unwrap().len()),
        (&json!("model"), 2)
    );
    assert!(task.output() == "half a " && !task.to_string().contains("SECRET"));
    assert_eq!(client.answer(&task, "again").await.output(), "Back again.");
}

#[tokio::test]
async fn a_failure_of_the_model_or_inside_a_tool_fails_the_task_and_leaks_nothing() {
    let (client, _) = driven(Script::new([
        Err(ModelError::Failed("SECRET".into())),
        Err(ModelError::CutOff),
        calls([("jam", json!({}))]),
    ]))
    .await;
    for code in ["internal", "cut_off", "internal"] {
        let task = client.send(text("Hello.")).await;
        assert!(task.failure() == code && !task.to_string().contains("SECRET"), "{task}");
    }
}

#[tokio::test]
async fn turns_and_calls_are_charged_to_the_callers_budget() {
    let model = ModelLoop::new(Script::new([calls([paper("file", "x")]), says("Done.")])).turn_cost(1);
    let (client, _) = serve(Server::new(Desk::default()).model(model).budget(Allowance::new(3))).await;
    let task = client.send(text("File.")).await;
    assert_eq!(
        task.evidence(),
        ["budget ok", "model started", "model ok", "budget ok", "run started", "run ok", "budget paused"]
    );
    assert_eq!(client.answer(&task, "again").await.continuation()["kind"], "budget");
}

#[tokio::test]
async fn the_model_is_chosen_for_each_caller_and_sees_only_that_callers_recent_turns() {
    let scripts = [Script::new([says("One."), says("Two.")]), Script::new([says("Who?")])];
    let choices = scripts.clone();
    let (client, _) =
        driven(ModelLoop::choosing(move |cx| Arc::new(choices[usize::from(cx.caller().id() == Some("b"))].clone())))
            .await;
    let context = client.send(text("First.")).await["contextId"].take();
    client.send(text("Second.").with("contextId", &context)).await;
    client.caller("b").send(text("Mine.").with("contextId", &context)).await;
    let user = |words: &str| Item::User(words.into());
    assert_eq!(
        scripts[0].last_prompt().transcript,
        [user("First."), Item::Model(says("One.").unwrap()), user("Second.")]
    );
    assert_eq!(scripts[1].last_prompt().transcript, [user("Mine.")]);
}

#[tokio::test]
async fn recent_turns_reach_the_model_however_large_their_tasks_are_together() {
    let (script, large) = (Script::new(Vec::from_iter((0..7).map(|_| says("Yes.")))), "x".repeat(300_000));
    let limits = Limits { memory_bytes_per_caller: 4 << 20, ..Limits::default() };
    let server = Server::new(Desk::default()).model(ModelLoop::new(script.clone())).authenticator(tokens());
    let client = serve(server.limits(limits)).await.0.caller("a");
    for _ in 0..7 {
        assert_eq!(client.send(text(&large).with("contextId", "talk")).await.output(), "Yes.");
    }
    assert_eq!(script.last_prompt().transcript.len(), 2 * 6 + 1);
}

#[tokio::test]
async fn an_empty_turn_of_any_model_does_not_complete_the_task() {
    let (client, _) = driven(ModelLoop::new(Script::new([says(""), says("Hello.")])).retries(0)).await;
    let paused = client.send(text("Work.")).await;
    assert_eq!(paused.continuation()["kind"], "model");
    assert_eq!(client.answer(&paused, "again").await.output(), "Hello.");
}
