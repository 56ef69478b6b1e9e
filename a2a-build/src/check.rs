//! The test that holds an agent to its committed contract.

use crate::{Difference, Error, compare, files};
use a2a_runtime::Agent;
use a2a_runtime::contract::Contract;
use serde_json::json;
use std::path::Path;
use std::{env, fs, io};

const UPDATE: &str = "A2A_UPDATE_CONTRACT";

/// How much of a change may be written.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Leave {
    Nothing,
    Safe,
    Breaking,
}

/// Fails unless the file holds the agent's contract, naming each difference and the command that updates it.
///
/// With `A2A_UPDATE_CONTRACT=safe` it writes the file if no difference is breaking, and with
/// `A2A_UPDATE_CONTRACT=breaking` in any case. In a test, a relative path starts at the package's root.
/// The [crate's documentation](crate) has an example.
pub fn check<A: Agent>(path: impl AsRef<Path>) -> Result<(), Error> {
    let (path, contract, given) = (path.as_ref(), A::contract(), given_leave()?);
    let (needed, problem) = match fs::read(path).map(|bytes| serde_json::from_slice::<Contract>(&bytes)) {
        Ok(Ok(committed)) if committed == contract => return Ok(()),
        Ok(Ok(committed)) => report(&compare(&committed, &contract)),
        Ok(Err(cause)) => (Leave::Breaking, format!("is not a contract ({cause}), so no change can be proved safe.")),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => (Leave::Safe, "does not exist.".into()),
        Err(cause) => return Err(files::cannot("read", path)(cause)),
    };
    if given >= needed {
        return files::write(path, json!(contract));
    }
    Err(Error(format!("{} {problem}\n\n{}", path.display(), remedy(needed))))
}

fn given_leave() -> Result<Leave, Error> {
    match env::var_os(UPDATE).unwrap_or_default().to_string_lossy().trim() {
        "" => Ok(Leave::Nothing),
        "safe" => Ok(Leave::Safe),
        "breaking" => Ok(Leave::Breaking),
        other => Err(Error(format!("{UPDATE} is {other:?}, but must be `safe` or `breaking`."))),
    }
}

fn report(differences: &[Difference]) -> (Leave, String) {
    let lines: String = differences.iter().map(|difference| format!("\n  {difference}")).collect();
    let needed = if differences.iter().any(Difference::is_breaking) { Leave::Breaking } else { Leave::Safe };
    (needed, format!("differs from the agent's contract:\n{lines}"))
}

fn remedy(needed: Leave) -> String {
    let (lead, value) = match needed {
        Leave::Breaking => ("If you mean to break this, run the command below", "breaking"),
        Leave::Safe | Leave::Nothing => ("Run the command below", "safe"),
    };
    let package = env::var("CARGO_PKG_NAME").map(|name| format!(" -p {name}")).unwrap_or_default();
    // The test harness names each thread after its test.
    let thread = std::thread::current();
    let test = thread.name().filter(|name| *name != "main").map(|name| format!(" {name}")).unwrap_or_default();
    format!("{lead}, and commit the file.\n\n  {UPDATE}={value} cargo test{package}{test}\n")
}
