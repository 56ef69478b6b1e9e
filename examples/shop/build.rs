// A build script cannot see its own crate, so it compiles the agent's file again.
#[allow(dead_code)]
#[path = "src/lib.rs"]
mod agent;

fn main() -> Result<(), a2a_build::Error> {
    a2a_build::generate::<agent::Shop>()
}
