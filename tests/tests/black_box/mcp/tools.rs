//! Skills as tools, and their results.

use super::common::*;

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Tree {
    children: Vec<Tree>,
}

struct Shapes;

#[a2a_agent]
impl Shapes {
    /// Has the name of one of the server's own tools.
    #[skill]
    fn answer(&self) -> u8 {
        42
    }

    /// May give nothing.
    #[skill]
    fn find(&self) -> Option<u8> {
        None
    }

    /// Gives a recursive type.
    #[skill(approval = caller)]
    fn grow(&self, tree: Tree) -> Tree {
        Tree { children: vec![tree] }
    }

    /// Gives its files back.
    #[skill]
    fn mirror(&self, files: Vec<File>) -> Vec<File> {
        files
    }

    /// Counts the files of its message.
    #[skill(accepts = ["image/*"])]
    fn count(&self, cx: &Context) -> usize {
        cx.files().count()
    }

    /// Answers with a direct message.
    #[skill]
    fn direct(&self) -> Reply {
        Reply::new("at once")
    }

    /// Reports twice.
    #[skill]
    async fn report(&self, cx: &Context) {
        cx.progress("first").await;
        cx.progress("second").await;
    }

    /// Wants its argument in a header too.
    #[skill]
    fn route(&self, #[schemars(extend("x-mcp-header" = "Region"))] region: String) -> String {
        region
    }

    /// Takes an exact sum.
    #[skill]
    fn price(&self, sum: rust_decimal::Decimal) -> String {
        sum.to_string()
    }
}

async fn shapes() -> Mcp {
    Mcp::new(&serve(Server::new(Shapes).mcp()).await.0)
}

#[tokio::test]
async fn a_skill_is_a_tool_with_its_schemas_and_structured_output() {
    let (_, _, mcp) = served(|server| server).await;
    let add = mcp.tool_named("add").await.unwrap();
    assert_eq!(
        (&add["inputSchema"]["required"], &add["outputSchema"]["required"]),
        (&json!(["a", "b"]), &json!(["sum"]))
    );
    let sum = mcp.call(&tool("add", json!({"a": 9007199254740993_i64, "b": 2}))).await;
    assert_eq!(sum["structuredContent"], json!({"sum": 9007199254740995_i64}));
    assert_eq!(sum["content"], json!([{"type": "text", "text": r#"{"sum":9007199254740995}"#}]));

    let echo = mcp.call(&tool("echo", json!({"text": "hi\n"}))).await;
    assert_eq!((&echo["content"], echo.get("structuredContent")), (&json!([{"type": "text", "text": "hi\n"}]), None));
    assert_eq!(said(&mcp.call(&tool("chunks", json!({"count": 3}))).await), all_chunks(3));
}

#[tokio::test]
async fn annotations_claim_only_what_the_server_knows() {
    let (_, _, mcp) = served(|server| server).await;
    for (name, annotations) in [
        ("nap", Value::Null),
        ("wipe", json!({"destructiveHint": true})),
        ("answer", json!({"destructiveHint": true})),
        ("check_task", json!({"readOnlyHint": true, "openWorldHint": false})),
    ] {
        assert_eq!(mcp.tool_named(name).await.unwrap()["annotations"], annotations, "{name}");
    }
}

#[tokio::test]
async fn mistakes_and_public_errors_are_results_and_internal_errors_leak_nothing() {
    let (_, _, mcp) = served(|server| server).await;
    for (call, expected) in [
        (tool("add", json!({"a": 1})), "`b`"),
        (tool("add", json!({"a": 1, "b": 2, "skill": "wipe"})), "skill"),
        (tool("add", json!({"a": i64::MAX, "b": 1})), "`overflow`"),
        (tool("fail", json!({"how": "internal"})), "`internal`"),
        (tool("fail", json!({"how": "panic"})), "`internal`"),
        (tool("check_task", json!({"taskId": "none"})), "no task"),
        (tool("check_task", json!({})), "taskId"),
    ] {
        let result = mcp.call(&call).await;
        assert!(refused(&result).contains(expected) && !result.to_string().contains("SECRET"), "{result}");
    }
    assert_eq!(mcp.rpc("tools/call", tool("missing", json!({}))).await.code(), -32602);
}

#[tokio::test]
async fn what_parsing_would_lose_is_refused() {
    let (mcp, call) = (shapes().await, tool("price", json!({"sum": 7})));
    let with = async |sum: &str| {
        messages(mcp.post_changed("tools/call", call.clone(), |text| text.replace(r#""sum":7"#, sum)).await)
            .await
            .remove(0)
    };
    assert_eq!(said(&with(r#""sum":0.25"#).await["result"]), "0.25");
    assert!(refused(&with(r#""sum":1.00000000000000000001"#).await["result"]).contains("`sum`"));
    let twice = with(r#""sum":1,"sum":2"#).await;
    assert_eq!((twice.code(), &twice["id"]), (-32600, &json!(1)));
}

#[tokio::test]
async fn every_result_fits_the_schema_of_its_tool() {
    let mcp = shapes().await;
    let (grow, tree) = (mcp.tool_named("grow").await.unwrap(), json!({"children": [{"children": []}]}));
    let call = tool("grow", json!({"tree": tree}));
    for result in [mcp.call(&call).await, mcp.with_forms().converse(&call, [grant()]).await] {
        jsonschema::validate(&grow["outputSchema"], &result["structuredContent"]).unwrap();
    }
    assert!(!jsonschema::is_valid(&grow["outputSchema"], &json!({"children": 1})));
    assert_eq!(grow["outputSchema"]["type"], "object");
    assert_eq!(mcp.tool_named("find").await.unwrap().get("outputSchema"), None);
    assert_eq!(said(&mcp.call(&tool("find", json!({}))).await).trim(), "null");
}

#[tokio::test]
async fn a_skill_keeps_its_name_and_may_reply_directly() {
    let mcp = shapes().await;
    assert_eq!(mcp.call(&tool("answer", json!({}))).await["structuredContent"], 42);
    assert!(mcp.tool_named("answer_").await.is_some());
    assert_eq!(said(&mcp.call(&tool("direct", json!({}))).await), "at once");
}

#[tokio::test]
async fn files_go_both_ways() {
    let mcp = shapes().await;
    let files = json!([
        {"text": "hi", "mediaType": "text/plain", "filename": "a b/../c.txt"},
        {"raw": "AP8=", "mediaType": "application/pdf"},
        {"raw": "AP8=", "mediaType": "image/png"},
        {"url": "https://files.example.com/d", "mediaType": "text/csv", "filename": "d.csv"},
    ]);
    let arguments = json!({"files": files});
    jsonschema::validate(&mcp.tool_named("mirror").await.unwrap()["inputSchema"], &arguments).unwrap();
    assert_eq!(
        mcp.call(&tool("mirror", arguments)).await["content"],
        json!([
            {"type": "resource", "resource": {"uri": "attachment:///a%20b%2F..%2Fc.txt", "mimeType": "text/plain", "text": "hi"}},
            {"type": "resource", "resource": {"uri": "attachment:///file", "mimeType": "application/pdf", "blob": "AP8="}},
            {"type": "image", "data": "AP8=", "mimeType": "image/png"},
            {"type": "resource_link", "uri": "https://files.example.com/d", "name": "d.csv", "mimeType": "text/csv"},
        ])
    );
    assert_eq!(mcp.call(&tool("count", json!({"files": [files[2]]}))).await["structuredContent"], 1);
    for (file, problem) in [
        (json!("hi"), "must be an object"),
        (json!({"text": "hi"}), "mediaType"),
        (json!({"raw": "?", "mediaType": "image/png"}), "base64"),
        (files[0].with("raw", "AP8="), "exactly one"),
        (files[0].clone(), "image/*"),
    ] {
        assert!(refused(&mcp.call(&tool("count", json!({"files": [file]}))).await).contains(problem), "{file}");
    }
}

#[tokio::test]
async fn progress_is_passed_on_in_order() {
    let call = tool("report", json!({})).with("_meta", json!({"progressToken": "p"}));
    let replies = messages(shapes().await.post("tools/call", call).await).await;
    let report = |reply: &Value| (reply["params"]["progress"].as_f64().unwrap(), reply["params"]["message"].clone());
    assert_eq!(Vec::from_iter(replies[..2].iter().map(report)), [(1.0, json!("first")), (2.0, json!("second"))]);
    assert_eq!((replies.len(), said(&replies[2]["result"])), (3, "Done."));
}

#[tokio::test]
async fn a_plain_call_gets_the_reply_that_the_transport_of_rmcp_would_give() {
    let (_, _, usual) = served(|server| server).await;
    let mut unusual = usual.clone();
    unusual.client = usual.client.header("accept", "text/event-stream, application/json");
    let add = tool("add", json!({"a": 1, "b": 2}));
    for call in [tool("add", json!({"a": 1})), tool("none", json!({})), add.with("requestState", "x"), add.clone()] {
        let reply = async |mcp: &Mcp| {
            let response = mcp.post("tools/call", call.clone()).await;
            (response.status(), response.headers()["content-type"].clone(), response.text().await.unwrap())
        };
        assert_eq!(reply(&usual).await, reply(&unusual).await);
    }
    let with_another_name = usual.post_changed("tools/call", add, |text| text.replace(r#""add""#, r#""echo""#)).await;
    assert_eq!(with_another_name.status(), 400);
}

#[tokio::test]
async fn an_argument_that_is_repeated_in_a_header_must_match() {
    let (client, call) = (shapes().await.client, tool("route", json!({"region": "north"})));
    let with = |region| Mcp::new(&client.header("mcp-param-region", region));
    assert_eq!(said(&with("north").call(&call).await), "north");
    assert_eq!(with("south").rpc("tools/call", call).await.code(), -32020);
}
