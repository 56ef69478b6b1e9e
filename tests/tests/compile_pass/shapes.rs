//! For each shape of type, the schema and serde agree on what is accepted, and real outputs fit their schema.

use crate::skill;
use a2a_runtime::client::Connection;
use a2a_runtime::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;

macro_rules! types {
    ($($ty:item)*) => { $(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)] $ty)* };
}

types! {
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    struct Renamed { first_name: String, #[serde(rename = "n", default, skip_serializing_if = "Option::is_none")] age: Option<u8> }
    struct Flattened { id: u8, #[serde(flatten)] rest: Internal }
    enum External { Unit, Text(String), Pair { a: u8 } }
    #[serde(tag = "kind")]
    enum Internal { Dot, Line { length: u8 } }
    #[serde(tag = "t", content = "c")]
    enum Adjacent { None, Some(u8) }
    #[serde(untagged)]
    enum Untagged { Flag(bool), List(Vec<bool>) }
    struct Tree { children: Vec<Tree> }
    enum Sum { One, Add(Box<Sum>, Box<Sum>) }
    #[serde(deny_unknown_fields)]
    struct Single { note: String }
    struct Page { size: u8 }
}

/// An agent that passes the type through an argument, a pause's state, an answer and an output.
macro_rules! shapes {
    ($($test:ident: $ty:ty, takes $good:tt, refuses $bad:tt;)*) => {$(
        #[tokio::test]
        async fn $test() -> Result<(), BoxError> {
            struct Echo;

            #[a2a_agent(client)]
            impl Echo {
                /// Asks for the value again.
                #[skill]
                fn echo(&self, value: $ty) -> Step<$ty> {
                    EchoContinuation::compare(value).ask("Again?")
                }

                #[resume]
                fn compare(&self, first: $ty, #[answer] second: $ty) -> $ty {
                    assert_eq!(first, second);
                    second
                }
            }

            let (client, echo) = (EchoClient::from(Connection::in_process(Echo).await?), skill::<Echo>("echo"));
            for (values, is_good) in [(json!($good), true), (json!($bad), false)] {
                for json in values.as_array().unwrap() {
                    let read = <$ty>::deserialize(json).ok();
                    let fits = jsonschema::is_valid(&echo.input, &json!({"value": json}));
                    assert_eq!((fits, read.is_some()), (is_good, is_good), "{json}");
                    let Some(value) = read else { continue };
                    let paused = client.echo(value.clone()).await?.paused()?;
                    assert_eq!(paused.answer(&value).await?.done()?, value);
                    assert!(jsonschema::is_valid(echo.output.schema.as_ref().unwrap(), &json!(value)), "{json}");
                    let stored = &Echo::contract().resume_points[0].stored_state;
                    assert!(jsonschema::is_valid(stored, &json!({"first": value})), "{json}");
                }
            }
            Ok(())
        }
    )*};
}

shapes! {
    text: String, takes ["", "null\n", "{\"second\": 1}"], refuses [1, null];
    small_integers: i8, takes [-128, 127], refuses [-129, 128, 1.5];
    large_integers: u64, takes [0, u64::MAX], refuses [-1, 1e20];
    floats: f64, takes [0.1, 3], refuses ["0.1"];
    characters: char, takes ["é"], refuses ["", "ab"];
    options: Option<String>, takes [null, "null\n", "a"], refuses [1];
    optional_structs: Option<Page>, takes [null, {"size": 1}], refuses [{}];
    tuples: (u8, bool), takes [[1, true]], refuses [[1], [1, true, 2], [true, 1]];
    maps: BTreeMap<u8, bool>, takes [{}, {"1": true}], refuses [{"a": true}, {"1": 1}];
    any_json: Value, takes [null, "a", {}, {"a": [1]}], refuses [];
    renames: Renamed, takes [{"firstName": "A"}, {"firstName": "A", "n": 3}], refuses [{"first_name": "A"}, {"firstName": "A", "age": 3}];
    closed_structs_of_one_field: Single, takes [{"note": "a"}], refuses [{}, "a"];
    flatten: Flattened, takes [{"id": 1, "kind": "Line", "length": 2}], refuses [{"id": 1}, {"id": 1, "rest": {"kind": "Dot"}}];
    externally_tagged_enums: External, takes ["Unit", {"Text": "a"}, {"Pair": {"a": 1}}], refuses ["Text", {"Text": "a", "Pair": {"a": 1}}];
    internally_tagged_enums: Internal, takes [{"kind": "Dot"}, {"kind": "Line", "length": 1}], refuses [{"kind": "Line"}, "Dot"];
    adjacently_tagged_enums: Adjacent, takes [{"t": "None"}, {"t": "Some", "c": 1}], refuses [{"t": "Some"}];
    untagged_enums: Untagged, takes [true, [false]], refuses [1, [1]];
    recursive_structs: Tree, takes [{"children": [{"children": [{"children": []}]}]}], refuses [{"children": [{"children": [{}]}]}];
    recursive_enums: Sum, takes ["One", {"Add": ["One", {"Add": ["One", "One"]}]}], refuses [{"Add": ["One", {"Add": ["One"]}]}];
}

fn ten() -> u8 {
    10
}

struct Search;

#[a2a_agent(client)]
impl Search {
    /// Takes attributes on its parameters.
    #[skill]
    fn find(
        &self,
        /// What to look for.
        #[serde(rename = "q")]
        #[schemars(length(min = 1))]
        query: String,
        #[serde(default = "ten")] limit: u8,
        #[serde(flatten)] page: Page,
        #[serde(flatten)] shape: Internal,
    ) -> String {
        format!("{query} {limit} {} {shape:?}", page.size)
    }
}

#[tokio::test]
async fn attributes_on_parameters_reach_the_schema_and_serde() -> Result<(), BoxError> {
    let input = skill::<Search>("find").input;
    assert_eq!(input["properties"]["q"], json!({"type": "string", "minLength": 1, "description": "What to look for."}));
    assert_eq!(input["properties"]["limit"]["default"], 10);
    assert!(jsonschema::is_valid(&input, &json!({"q": "a", "size": 1, "kind": "Line", "length": 2})));
    assert!(!jsonschema::is_valid(&input, &json!({"q": "a", "size": 1, "kind": "Dot", "length": 2})));
    let client = SearchClient::from(Connection::in_process(Search).await?);
    assert_eq!(client.find("a".into(), 2, Page { size: 3 }, Internal::Dot).await?, "a 2 3 Dot");
    Ok(())
}
