//! Every published schema, as Ajv reads it in strict mode.

#[path = "../../cards/agents/nested_types.rs"]
mod nested_types;

use crate::probe_binary;
use crate::script::node;
use a2a_runtime::prelude::*;
use a2a_tests::client::{Client, Json, data, skill};
use nested_types::*;
use serde_json::{Value, json};

#[derive(Debug, thiserror::Error, SkillError)]
enum Refusal {
    #[error("Only {left} are left.")]
    Short { left: u32, level: Option<Plain> },
    #[error("It is not from {0} to {1}.")]
    Outside(f64, f64),
    #[error("It is closed.")]
    Closed,
}

struct Rich;

/// Has every kind of type in every place.
#[a2a_agent]
impl Rich {
    /// Returns its argument.
    #[skill]
    async fn nested(&self, everything: Everything) -> Everything {
        everything
    }

    /// Takes a flattened enum beside a recursive type.
    #[skill]
    async fn flat(&self, tree: Tree, #[serde(flatten)] shape: Shape) -> (Tree, Option<Shape>) {
        (tree, Some(shape))
    }

    /// Fails in one of three ways.
    #[skill]
    async fn refuse(&self, way: Option<u8>) -> Result<Vec<f32>, Refusal> {
        Err(match way {
            Some(0) => Refusal::Short { left: 2, level: None },
            Some(_) => Refusal::Outside(0.5, 1.5),
            None => Refusal::Closed,
        })
    }

    /// Asks for an object, a recursive type and a tuple, then has its draft reviewed.
    #[skill]
    async fn ask(&self) -> Step<Tree> {
        RichContinuation::got_everything().ask("Everything?")
    }

    #[resume]
    async fn got_everything(&self, #[answer] _everything: Everything) -> Step<Tree> {
        RichContinuation::got_tree().ask("A tree?")
    }

    #[resume]
    async fn got_tree(&self, #[answer] _tree: Tree) -> Step<Tree> {
        RichContinuation::got_pair().ask("A pair?")
    }

    #[resume]
    async fn got_pair(&self, #[answer] pair: (Tree, Option<f32>)) -> Step<Tree> {
        RichContinuation::revise().review(pair.0)
    }

    #[resume]
    async fn revise(&self, #[answer] tree: Tree) -> Tree {
        tree
    }
}

fn everything() -> Value {
    json!({
        "maybe": null, "maybe_nested": {"children": [{}]}, "maybe_choice": "High",
        "by_name": {"a": 0.5}, "by_number": {"7": true}, "pair": [-1, "b"], "triple": [1, 2.5, 3], "set": ["c"],
        "port": 80, "address": "::1", "v4": "127.0.0.1", "wait": {"secs": 1, "nanos": 0},
        "anything": [null], "nothing": null,
        "external": ["Unit", {"Tuple": [1, 2]}, {"Named": {"size": 3}}], "adjacent": {"t": "Text", "c": "d"},
        "untagged": ["e", {"children": []}], "type": "Circle", "radius": 1.5,
        "outcome": {"Err": "f"}, "range": {"start": 0, "end": 1}, "bounded": [9], "open": {"owner": "g@h.test", "i": 1},
        "strict": {"is": "Linked", "next": {"is": "Wrapped"}},
        "mixed": {"label": "j", "onto": {"height": 1}, "inner": {"label": "k", "children": [{}]}},
    })
}

/// Schemas, each with values that it must take.
struct Cases(Vec<Value>);

impl Cases {
    async fn of_card(client: &Client) -> Self {
        let card = client.card().await;
        let published = card["capabilities"]["extensions"][0]["params"]["schemas"].items();
        assert!(published.len() > card["skills"].items().len());
        Self(
            published
                .iter()
                .map(|entry| json!({"name": entry["mediaType"], "schema": entry["schema"], "values": []}))
                .collect(),
        )
    }

    fn takes(&mut self, name: &str, value: &Value) {
        let case = self.0.iter_mut().find(|case| case["name"].string().ends_with(&format!(".{name}+json")));
        case.unwrap_or_else(|| panic!("no schema of {name}"))["values"].as_array_mut().unwrap().push(value.clone());
    }

    /// Adds the schema of a task's pause, and gives the task after that answer.
    async fn answer(&mut self, client: &Client, task: &Value, answer: Value) -> Value {
        let schema = &task["status"]["message"]["parts"][0];
        assert_eq!(schema["mediaType"], "application/schema+json", "{task}");
        self.0.push(json!({"name": task.continuation()["tool"], "schema": schema["data"], "values": [answer]}));
        client.send(data(answer).to(task)).await
    }

    async fn check(self) {
        let file = tempfile::NamedTempFile::new().unwrap();
        serde_json::to_writer(&file, &self.0).unwrap();
        assert_eq!(node("schemas.js", &[file.path().to_str().unwrap()]).await.trim(), self.0.len().to_string());
    }
}

#[tokio::test]
#[ignore = "needs Node and Ajv"]
async fn ajv_loads_the_schemas_of_the_probe_and_its_pauses() {
    let mut probe = probe_binary();
    let client = probe.start().await;
    let mut cases = Cases::of_card(&client).await;
    let deny = || json!({"granted": false, "reason": "no"});
    for (start, answers) in [
        (skill("greet", json!({})), vec![json!({"name": "Ada"}), json!({"times": 5})]),
        (skill("pay", json!({"cents": 1})), vec![json!({"note": "tea"}), deny()]),
        (skill("wipe", json!({"target": "a"})), vec![json!({"granted": true})]),
        (skill("sign", json!({"target": "a"})), vec![deny()]),
        (skill("release", json!({"target": "a"})), vec![deny()]),
        (skill("draft", json!({"text": "a"})), vec![json!({"feedback": "b"}), json!({"accept": true})]),
    ] {
        let mut task = client.send(start).await;
        for answer in answers {
            task = cases.answer(&client, &task, answer).await;
        }
        assert!(["COMPLETED", "REJECTED"].contains(&task.state()), "{task}");
    }
    cases.check().await;
}

#[tokio::test]
#[ignore = "needs Node and Ajv"]
async fn ajv_loads_the_schemas_of_rich_types_and_takes_what_the_server_does() {
    let (client, _) = a2a_tests::serve(Server::new(Rich)).await;
    let mut cases = Cases::of_card(&client).await;
    let tree = json!({"children": [{"children": []}]});
    for (id, input) in
        [("nested", json!({"everything": everything()})), ("flat", json!({"tree": tree, "type": "Point"}))]
    {
        cases.takes(&format!("{id}.input"), &input);
        let task = client.send(skill(id, input)).await;
        cases.takes(&format!("{id}.output"), &task.artifact("output")["parts"][1]["data"]);
    }
    for way in [Some(0), Some(1), None] {
        cases.takes("refuse.error", &client.send(skill("refuse", json!({"way": way}))).await["metadata"]["error"]);
    }
    let mut task = client.send(skill("ask", json!({}))).await;
    for answer in [everything(), tree.clone(), json!({"pair": [tree, null]}), json!({"feedback": tree})] {
        task = cases.answer(&client, &task, answer).await;
    }
    assert_eq!(task.state(), "COMPLETED", "{task}");
    cases.check().await;
}
