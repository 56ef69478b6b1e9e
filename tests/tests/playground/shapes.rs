//! An agent with each shape of argument and each kind of pause.

use a2a_runtime::model::{Model, ModelError, Preview, Prompt, Turn};
use a2a_runtime::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Line {
    sku: String,
    #[schemars(range(min = 1))]
    count: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "by", rename_all = "lowercase")]
enum Delivery {
    Pickup,
    Post { street: String },
    Courier { street: String },
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Parcel {
    delivery: Delivery,
    wrapped: Option<bool>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Tree {
    children: Vec<Tree>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum Tone {
    #[serde(rename = "<i>loud</i>")]
    Loud,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Marked {
    /// <img src=x onerror=alert(1)> {{ value }}
    #[serde(rename = "<b>a/b</b>")]
    tones: Vec<Tone>,
}

pub struct Shapes;

/// <script>alert("agent")</script>
#[a2a_agent(name = "shapes")]
impl Shapes {
    /// Returns its arguments.
    #[skill]
    async fn order(
        &self,
        lines: Vec<Line>,
        parcels: Option<Vec<Parcel>>,
        note: Option<String>,
        fallback: Option<Delivery>,
        sizes: Option<BTreeMap<String, u64>>,
        tree: Option<Tree>,
    ) -> Value {
        json!({"lines": lines, "parcels": parcels, "note": note, "fallback": fallback, "sizes": sizes, "tree": tree})
    }

    /// <img src=x onerror=alert("skill")>
    #[skill]
    async fn markup(&self, marked: Marked) -> Step<String> {
        ShapesContinuation::marked(marked).ask("<h1>Sure?</h1>")
    }

    #[resume]
    async fn marked(&self, marked: Marked, #[answer] text: String) -> String {
        format!("{text} {}", json!(marked))
    }

    /// Waits for a sign-in elsewhere.
    #[skill]
    async fn link(&self) -> Step<String> {
        ShapesContinuation::linked().authorize("Sign in to the bank first.")
    }

    #[resume]
    async fn linked(&self, #[answer] _signed_in: ()) -> String {
        "linked".into()
    }

    /// Drafts a short text.
    #[skill(review)]
    async fn motto(&self, #[schemars(length(max = 5))] words: String) -> String {
        words
    }

    /// Takes a value of each format. It returns them as `text`.
    #[skill]
    async fn formats(
        &self,
        on: chrono::NaiveDate,
        at: Option<chrono::DateTime<chrono::Utc>>,
        #[schemars(email)] email: Option<String>,
        sum: Option<rust_decimal::Decimal>,
        count: Option<u8>,
    ) -> String {
        json!([on, at, email, sum, count]).to_string()
    }

    /// Asks for scans.
    #[skill]
    async fn scan(&self) -> Step<usize> {
        ShapesContinuation::scanned().ask("Send the pages.")
    }

    #[resume(accepts = ["image/png"])]
    async fn scanned(&self, #[answer] pages: Vec<File>) -> usize {
        pages.iter().flat_map(File::bytes).map(<[u8]>::len).sum()
    }

    /// Costs something.
    #[skill(cost = 1)]
    async fn spend(&self) -> String {
        "spent".into()
    }

    /// Answers with a direct message.
    #[skill]
    async fn direct(&self) -> Reply {
        Reply::new("at once")
    }

    /// Is on the extended card only.
    #[skill(scope = "admin")]
    async fn audit(&self) -> String {
        "audited".into()
    }
}

/// Its provider is down at every other turn, beginning with the first.
#[derive(Default)]
pub struct UnsteadyModel(AtomicBool);

#[a2a_runtime::async_trait]
impl Model for UnsteadyModel {
    async fn turn(&self, _: &Prompt, _: &mut Preview) -> Result<Turn, ModelError> {
        match self.0.fetch_xor(true, Ordering::Relaxed) {
            true => Ok(Turn { text: "back again".into(), ..Turn::default() }),
            false => Err(ModelError::Unavailable { cause: "down".into(), retry_after: None }),
        }
    }
}
