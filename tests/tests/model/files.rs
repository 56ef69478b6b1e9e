//! Files in the calls that a model makes.

use crate::driving::{Script, calls, says};
use a2a_runtime::prelude::*;
use a2a_tests::client::*;
use a2a_tests::serve;
use serde_json::json;

#[tokio::test]
async fn a_file_that_a_call_returns_goes_to_the_caller_and_a_skill_that_needs_one_or_is_transient_is_no_tool() {
    struct Press;

    #[a2a_agent]
    impl Press {
        /// Prints.
        #[skill]
        fn print(&self, logos: Vec<File>) -> File {
            File::new(format!("{} logos", logos.len()), "text/plain")
        }

        /// Scans.
        #[skill]
        fn scan(&self, _page: File) {}

        /// Unlocks.
        #[skill(transient)]
        fn unlock(&self) {}
    }

    let script =
        Script::new([calls([("print", json!({})), ("scan", json!({})), ("unlock", json!({}))]), says("Printed.")]);
    let done = serve(Server::new(Press).model(script.clone())).await.0.send(text("Print it.")).await;
    assert_eq!(script.results(), json!([{"mediaType": "text/plain", "raw": "<7 bytes>"}, "no_skill", "no_skill"]));
    let file = done["artifacts"].items().iter().find(|artifact| artifact["name"].string().starts_with("print"));
    assert_eq!((done.output(), &file.unwrap()["parts"]), ("Printed.", &json!([File::new("0 logos", "text/plain")])));
}
