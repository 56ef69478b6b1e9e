//! Generates a module from the card of each test agent, and from each card in `cards`.

mod agents;

use a2a_runtime::Agent;
use std::env;
use std::path::Path;

fn main() -> Result<(), a2a_build::Error> {
    ours::<agents::shapes::Shapes>("shapes")?;
    ours::<agents::rich::Rich>("rich")?;
    ours::<agents::supplier::Supplier>("supplier")?;
    for name in ["foreign_0_3", "foreign_1_0", "hostile", "unusual"] {
        a2a_build::peer(name, format!("cards/{name}.json"))?;
    }
    Ok(())
}

fn ours<A: Agent>(name: &str) -> Result<(), a2a_build::Error> {
    let folder = Path::new(&env::var_os("OUT_DIR").expect("Cargo sets it")).join(name);
    a2a_build::Builder::new().out_dir(&folder).generate::<A>()?;
    a2a_build::peer(name, folder.join("agent-card.json"))
}
