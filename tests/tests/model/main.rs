//! The model loop, with a scripted model, and its adapter, against a provider on loopback.

mod adapter;
mod driving;
mod files;
mod long_jobs;
mod mock;
mod names;
mod reasoning;
mod schemas;

use a2a_runtime::prelude::*;
use std::sync::{Arc, Mutex};

/// Each effect that a skill has had.
#[derive(Clone, Default)]
struct Desk(Arc<Mutex<Vec<String>>>);

#[derive(Debug, thiserror::Error, SkillError)]
enum DeskError {
    #[error("Cannot divide by zero.")]
    ByZero,
}

/// You work at a desk.
#[a2a_agent]
impl Desk {
    /// Divides.
    #[skill(id = "math.divide")]
    async fn divide(&self, a: i32, b: i32) -> Result<i32, DeskError> {
        a.checked_div(b).ok_or(DeskError::ByZero)
    }

    /// Files a paper.
    #[skill(cost = 2)]
    async fn file(&self, paper: String) {
        self.0.lock().unwrap().push(format!("filed {paper}"));
    }

    /// Shreds a paper.
    #[skill(approval = caller)]
    async fn shred(&self, paper: String) {
        self.0.lock().unwrap().push(format!("shredded {paper}"));
    }

    /// Asks for a name.
    #[skill]
    async fn meet(&self) -> Step<String> {
        DeskContinuation::met().ask("Who are you?")
    }

    #[resume]
    async fn met(&self, #[answer] name: String) -> String {
        name
    }

    /// Drafts a letter.
    #[skill(review)]
    async fn draft(&self, cx: &Context, words: String) -> String {
        format!("{} {words}", cx.round())
    }

    /// Opens the safe.
    #[skill(scope = "approve")]
    async fn safe(&self) {
        self.0.lock().unwrap().push("opened".into());
    }

    /// Breaks.
    #[skill]
    async fn jam(&self) -> Result<(), BoxError> {
        Err("SECRET".into())
    }

    /// Nods.
    #[skill]
    async fn nod(&self) -> Reply {
        Reply::new("*nods*")
    }
}

impl Desk {
    fn effects(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}
