//! Keeps a list of notes, and takes its orders in prose.
//!
//! Set `MODEL` to a model's name and, for a server of your own, `MODEL_URL` to its base URL.

use a2a_runtime::model::Provider;
use a2a_runtime::prelude::*;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

#[derive(Default)]
struct Assistant {
    /// Stands in for a database: the notes of each conversation.
    notes: Mutex<HashMap<String, Vec<String>>>,
}

/// You keep the caller's notes. Use the tools, then say in one sentence what you did.
#[a2a_agent(name = "assistant")]
impl Assistant {
    /// Saves a note.
    #[skill]
    fn save_note(&self, cx: &Context, text: String) {
        self.with_notes(cx, |notes| notes.push(text));
    }

    /// Lists the saved notes.
    #[skill]
    fn list_notes(&self, cx: &Context) -> Vec<String> {
        self.with_notes(cx, |notes| notes.clone())
    }

    /// Deletes all notes, and says how many there were.
    #[skill(approval = caller)]
    fn delete_notes(&self, cx: &Context) -> usize {
        self.with_notes(cx, |notes| std::mem::take(notes).len())
    }

    fn with_notes<T>(&self, cx: &Context, act: impl FnOnce(&mut Vec<String>) -> T) -> T {
        act(self.notes.lock().unwrap_or_else(PoisonError::into_inner).entry(cx.conversation_key()).or_default())
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let name = std::env::var("MODEL").map_err(|_| "set MODEL to a model's name and, for a local server, MODEL_URL")?;
    let model = match std::env::var("MODEL_URL") {
        Ok(url) => Provider::at(&url, &name)?,
        Err(_) => Provider::new(&name)?,
    };
    Ok(Server::new(Assistant::default()).model(model).playground().serve().await?)
}
