//! The test that holds an agent to its committed contract.

use crate::respelling::respelled;
use crate::{Difference, Error, compare, files};
use a2a_runtime::Agent;
use a2a_runtime::contract::Contract;
use serde_json::json;
use std::path::Path;
use std::{env, fs, io};

const UPDATE: &str = "A2A_UPDATE_CONTRACT";
const OPEN_TYPES: &str = "was written by an older toolkit, which ignored unknown names inside the types of arguments \
    and answers. They are now errors, which breaks only callers who send them. Stored pauses still resume.";

/// How much of a change may be written.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Leave {
    Nothing,
    Safe,
    Breaking,
}

/// Why the committed contract is not the agent's.
struct Verdict {
    needed: Leave,
    problem: String,
    /// The changes that can be accepted by name, if they are all that needs [`Leave::Breaking`].
    breaking: Vec<Difference>,
}

impl Verdict {
    fn new(needed: Leave, problem: String) -> Self {
        Self { needed, problem, breaking: Vec::new() }
    }
}

/// Fails unless the file holds the agent's contract, naming each difference and the command that updates it.
///
/// With `A2A_UPDATE_CONTRACT=safe` it writes the file if no difference is breaking. With a list of the names that it
/// gives to breaking changes, it writes the file if there are no others, and with `breaking` in any case.
/// In a test, a relative path starts at the package's root. The [crate's documentation](crate) has an example.
pub fn check<A: Agent>(path: impl AsRef<Path>) -> Result<(), Error> {
    let (path, contract, (given, accepted)) = (path.as_ref(), A::contract(), given_leave()?);
    let verdict = match fs::read(path).map(|bytes| serde_json::from_slice::<Contract>(&bytes)) {
        Ok(Ok(committed)) => match judge(committed, &contract) {
            Some(verdict) => verdict,
            None if given == Leave::Nothing => return Ok(()),
            None => return files::write(path, json!(contract)),
        },
        Ok(Err(cause)) => {
            Verdict::new(Leave::Breaking, format!("is not a contract ({cause}), so no change can be proved safe."))
        }
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Verdict::new(Leave::Safe, "does not exist.".into()),
        Err(cause) => return Err(files::cannot("read", path)(cause)),
    };
    let unaccepted: Vec<_> = verdict.breaking.iter().filter(|change| !accepted.contains(&change.name())).collect();
    if given >= verdict.needed || (unaccepted.is_empty() && !verdict.breaking.is_empty()) {
        return files::write(path, json!(contract));
    }
    Err(Error(format!("{} {}\n\n{}", path.display(), verdict.problem, remedy(&verdict, &unaccepted))))
}

/// Also gives the names of the breaking changes that are accepted one by one.
fn given_leave() -> Result<(Leave, Vec<String>), Error> {
    let value = env::var_os(UPDATE).unwrap_or_default();
    let value = value.to_string_lossy();
    let names: Vec<_> = value.split(',').map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
    let is_name =
        |name: &String| name.rsplit_once('-').is_some_and(|(_, digest)| u32::from_str_radix(digest, 16).is_ok());
    match value.trim() {
        "" => Ok((Leave::Nothing, Vec::new())),
        "safe" => Ok((Leave::Safe, Vec::new())),
        "breaking" => Ok((Leave::Breaking, Vec::new())),
        _ if names.iter().all(is_name) => Ok((Leave::Safe, names)),
        other => {
            Err(Error(format!("{UPDATE} is {other:?}, but must be `safe` or `breaking`, or name breaking changes.")))
        }
    }
}

/// `None` if the agent is unchanged.
fn judge(committed: Contract, current: &Contract) -> Option<Verdict> {
    let committed = respelled(committed, current);
    let closed = respelled(committed.clone().closed(), current);
    let differences = compare(&closed, current);
    let lines: String = differences.iter().map(|difference| format!("\n  {difference}")).collect();
    if closed != committed {
        let rest = if lines.is_empty() { "The agent itself has not changed." } else { "The agent has changed too:\n" };
        return Some(Verdict::new(Leave::Breaking, format!("{OPEN_TYPES} {rest}{lines}")));
    }
    let breaking: Vec<_> = differences.into_iter().filter(Difference::is_breaking).collect();
    let needed = if breaking.is_empty() { Leave::Safe } else { Leave::Breaking };
    (!lines.is_empty()).then(|| Verdict {
        needed,
        problem: format!("differs from the agent's contract:\n{lines}"),
        breaking,
    })
}

fn remedy(verdict: &Verdict, unaccepted: &[&Difference]) -> String {
    let (lead, value) = match verdict.needed {
        Leave::Breaking => ("If you mean to break this, run the command below", "breaking"),
        Leave::Safe | Leave::Nothing => ("Run the command below", "safe"),
    };
    let package = env::var("CARGO_PKG_NAME").map(|name| format!(" -p {name}")).unwrap_or_default();
    // The test harness names each thread after its test.
    let thread = std::thread::current();
    let test = thread.name().filter(|name| *name != "main").map(|name| format!(" {name}")).unwrap_or_default();
    let command = format!("{lead}, and commit the file.\n\n  {UPDATE}={value} cargo test{package}{test}\n");
    if unaccepted.is_empty() {
        return command;
    }
    let names: String =
        unaccepted.iter().map(|change| format!("  {}  {}\n", change.name(), change.description)).collect();
    let by_name =
        "To accept only the changes that you mean, put their names in place of `breaking`, with commas between.";
    format!("{command}\n{by_name}\nThese have not been accepted:\n\n{names}")
}
