//! A server that its client starts.

use super::common::*;
use std::path::Path;
use std::process::Stdio;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

struct Started {
    child: Child,
    stdout: Lines<BufReader<ChildStdout>>,
    folder: TempDir,
}

impl Started {
    /// Each starts in a new folder.
    fn new(home: &Path, variables: &[(&str, &str)]) -> Self {
        let (mut command, folder) = (Command::new(env!("CARGO_BIN_EXE_probe")), TempDir::new().unwrap());
        command.arg("--stdio").env_clear().env("HOME", home).envs(variables.iter().copied()).current_dir(&folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()).lines(), child, folder }
    }

    async fn write(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\r\n").as_bytes()).await.unwrap();
    }

    async fn exchange(&mut self, line: &str) -> Value {
        self.write(line).await;
        serde_json::from_str(&self.stdout.next_line().await.unwrap().expect("a reply")).unwrap()
    }

    async fn call(&mut self, call: Value) -> Value {
        self.exchange(&line(call)).await["result"].take()
    }

    /// Closes stdin, and gives the log.
    async fn end(mut self) -> String {
        drop(self.child.stdin.take());
        assert_eq!(self.stdout.next_line().await.unwrap(), None);
        let ended = self.child.wait_with_output().await.unwrap();
        assert_eq!(std::fs::read_dir(&self.folder).unwrap().count(), 0);
        assert!(ended.status.success());
        String::from_utf8(ended.stderr).unwrap()
    }
}

fn line(call: Value) -> String {
    request("tools/call", call, &json!({"elicitation": {}})).to_string()
}

#[tokio::test]
async fn the_store_is_the_same_from_any_folder_and_a_second_copy_takes_the_next() {
    for variables in [&[][..], &[("A2A_STORE", "sqlite:probe.db")]] {
        let (home, call) = (TempDir::new().unwrap(), targeted("wipe"));
        let mut first = Started::new(home.path(), variables);
        let granting = again(&call, &first.call(call.clone()).await, grant());
        let mut second = Started::new(home.path(), variables);
        assert_eq!(second.exchange(&line(granting.clone())).await.code(), -32602);
        assert!(second.end().await.contains("/a2a/probe.2.db"));
        assert!(first.end().await.contains("/a2a/probe.db"));
        assert_eq!(said(&Started::new(home.path(), variables).call(granting).await), "wiped x");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn what_a_skill_prints_goes_to_stderr() {
    let home = TempDir::new().unwrap();
    let mut server = Started::new(home.path(), &[("PROBE_EFFECTS", "/dev/stdout")]);
    assert_eq!(said(&server.call(tool("sleep", json!({"ms": 0}))).await), "slept");
    assert!(server.end().await.contains(" sleep\n"));
}

#[tokio::test]
async fn a_bad_line_gets_an_error_and_the_next_is_served() {
    let home = TempDir::new().unwrap();
    let (mut server, echo) = (Started::new(home.path(), &[]), line(tool("echo", json!({"text": "hi"}))));
    server.write("").await;
    for (bad, code) in [
        ("hello".into(), -32700),
        ("[]".into(), -32600),
        ("x".repeat(17 << 20), -32600),
        (echo.replace(r#""text":"#, r#""text":1,"text":"#), -32600),
    ] {
        assert_eq!(server.exchange(&bad).await.code(), code);
    }
    assert_eq!(said(&server.exchange(&echo).await["result"]), "hi");
}

#[tokio::test]
async fn a_client_that_leaves_cancels_its_open_call() {
    let home = TempDir::new().unwrap();
    let effects = home.path().join("effects");
    let mut server = Started::new(home.path(), &[("PROBE_EFFECTS", effects.to_str().unwrap())]);
    server.write(&line(tool("reserve", json!({"then": "sleep"})))).await;
    eventually("the step", async || a2a_tests::probe::read_effects(&effects).pop()).await;
    drop(server.child.stdin.take());
    let log = String::from_utf8(server.child.wait_with_output().await.unwrap().stderr).unwrap();
    assert!(log.contains("the task was canceled"), "{log}");
}

#[tokio::test]
async fn with_an_authenticator_the_caller_comes_from_a_variable() {
    let home = TempDir::new().unwrap();
    let refusal = Started::new(home.path(), &[("PROBE_AUTH", "1")]).child.wait_with_output().await.unwrap();
    assert!(!refusal.status.success() && String::from_utf8_lossy(&refusal.stderr).contains("A2A_MCP_TOKEN"));
    let with = |token| Started::new(home.path(), &[("PROBE_AUTH", "1"), ("A2A_MCP_TOKEN", token)]);
    let (mut first, call) = (with(" token-a\n"), targeted("wipe"));
    let granting = again(&call, &first.call(call.clone()).await, grant());
    first.end().await;
    assert_eq!(with("token-b").exchange(&line(granting.clone())).await.code(), -32602);
    assert_eq!(said(&with("token-a").call(granting).await), "wiped x");
}

#[cfg(unix)]
#[tokio::test]
async fn a_signal_gives_an_open_call_the_grace_period() {
    let home = TempDir::new().unwrap();
    let (effects, gate) = (home.path().join("effects"), home.path().join("gate"));
    std::fs::write(&gate, "").unwrap();
    let variables = [("PROBE_EFFECTS", effects.to_str().unwrap()), ("PROBE_GATE", gate.to_str().unwrap())];
    let mut server = Started::new(home.path(), &variables);
    server.write(&line(tool("sleep", json!({"ms": 0})))).await;
    eventually("the step", async || a2a_tests::probe::read_effects(&effects).pop()).await;
    let kill = format!("kill -TERM {}", server.child.id().unwrap());
    assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
    // New calls are refused once the shutdown has begun.
    let echo = request("tools/call", tool("echo", json!({"text": "hi"})), &json!({})).with("id", "other").to_string();
    eventually("the shutdown", async || (server.exchange(&echo).await["result"]["isError"] == true).then_some(()))
        .await;
    std::fs::remove_file(gate).unwrap();
    let reply: Value = serde_json::from_str(&server.stdout.next_line().await.unwrap().unwrap()).unwrap();
    assert_eq!(said(&reply["result"]), "slept");
    assert!(server.child.wait().await.unwrap().success());
}
