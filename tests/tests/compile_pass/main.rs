//! Agents of every shape compile, publish the right schemas, and run.

mod blocks;
mod generics;
mod hygiene;
mod lints;
mod shapes;

use a2a_runtime::Agent;
use a2a_runtime::contract::Skill;

fn skill<A: Agent>(id: &str) -> Skill {
    A::contract().skills.into_iter().find(|skill| skill.id == id).unwrap()
}

fn skill_ids<A: Agent>() -> Vec<String> {
    A::contract().skills.into_iter().map(|skill| skill.id).collect()
}
