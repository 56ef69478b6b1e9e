//! Runs the scripts of `tests/interop`.

use std::path::{Path, PathBuf};
use tokio::process::Command;

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Runs the conversations of this version's SDK.
pub async fn python(version: &str, arguments: &[&str]) -> String {
    let interpreter = in_repository(&format!("target/interop/python-{version}/bin/python"));
    run(&interpreter, &format!("python_{}.py", version.replace('.', "_")), arguments).await
}

pub async fn node(script: &str, arguments: &[&str]) -> String {
    run(Path::new("node"), script, arguments).await
}

/// What the script printed. It must succeed.
async fn run(interpreter: &Path, script: &str, arguments: &[&str]) -> String {
    let mut command = Command::new(interpreter);
    command.arg(script).args(arguments).current_dir(in_repository("tests/interop")).kill_on_drop(true);
    // This would turn Python's assertions off.
    command.env_remove("PYTHONOPTIMIZE");
    let output = tokio::time::timeout(a2a_tests::PATIENCE, command.output()).await.expect("the script hangs");
    let output = output.unwrap_or_else(|error| panic!("cannot run {interpreter:?} ({error}); run .ci/interop"));
    assert!(output.status.success(), "{script} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
