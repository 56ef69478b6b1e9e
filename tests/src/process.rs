//! An agent's binary as a child process, in a folder of its own.

use crate::client::Client;
use crate::eventually;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use tempfile::TempDir;

const GATE: &str = "gate";

pub struct Process {
    pub folder: TempDir,
    program: PathBuf,
    variables: Vec<(String, String)>,
    prelude: Option<String>,
    child: Option<Child>,
}

impl Process {
    /// It keeps every default, but listens on a free port and records its effects.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        let process = Self {
            folder: TempDir::new().unwrap(),
            program: program.into(),
            variables: Vec::new(),
            prelude: None,
            child: None,
        };
        process.env("A2A_LISTEN", "127.0.0.1:0").env("PROBE_EFFECTS", "effects").env("PROBE_GATE", GATE)
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.set_env(name, value);
        self
    }

    /// It counts from the next start on.
    pub fn set_env(&mut self, name: &str, value: impl ToString) {
        self.variables.push((name.into(), value.to_string()));
    }

    /// Runs shell commands, such as `ulimit`, in the process before it becomes the agent.
    pub fn after(mut self, commands: &str) -> Self {
        self.prelude = Some(format!("{commands}; exec \"$0\""));
        self
    }

    /// From now on it starts at the address that this client has, as a peer must.
    pub fn keep_address(&mut self, client: &Client) {
        self.set_env("A2A_LISTEN", client.base.trim_start_matches("http://"));
    }

    pub fn database(&self) -> PathBuf {
        self.folder.path().join(".a2a/probe.db")
    }

    pub fn spawn(&mut self) {
        assert!(self.child.is_none(), "it is running already");
        let log = std::fs::File::create(self.folder.path().join("log")).unwrap();
        let mut command =
            Command::new(if self.prelude.is_some() { "/bin/sh".as_ref() } else { self.program.as_os_str() });
        if let Some(prelude) = &self.prelude {
            command.args(["-c", prelude]).arg(&self.program);
        }
        command
            .env_clear()
            .envs(self.variables.iter().cloned())
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .stderr(log);
        self.child = Some(command.spawn().unwrap());
    }

    pub async fn start(&mut self) -> Client {
        self.spawn();
        self.listening().await
    }

    pub async fn listening(&mut self) -> Client {
        let address = eventually("the server to listen", async || {
            let exited = self.child.as_mut()?.try_wait().unwrap();
            assert!(exited.is_none(), "the server stopped: {}", self.log());
            Some(
                self.log()
                    .split_once("listening on http://")?
                    .1
                    .split_once(['/', ','])?
                    .0
                    .replace("0.0.0.0", "127.0.0.1"),
            )
        });
        Client::new(format!("http://{}", address.await))
    }

    /// The one sentence with which it refuses to start.
    pub async fn refusal(&mut self) -> String {
        self.spawn();
        assert!(!self.exit().await.success());
        let log = self.log();
        assert!(
            log.starts_with("Error: ") && log.ends_with(".\n") && log.lines().count() == 1,
            "not one sentence: {log}"
        );
        log
    }

    pub async fn exit(&mut self) -> ExitStatus {
        let status = eventually("the server to exit", async || self.child.as_mut()?.try_wait().unwrap()).await;
        self.child = None;
        status
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    pub async fn restart(&mut self) -> Client {
        self.kill();
        self.start().await
    }

    pub fn id(&self) -> u32 {
        self.child.as_ref().expect("it is running").id()
    }

    /// Sends a signal by its name, such as `TERM` or `STOP`.
    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", r#"kill -s "$0" "$1""#, name, &self.id().to_string()])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Keeps the probe's `sleep` and `nap` steps from ending, across restarts too, until the gate is opened.
    pub fn close_gate(&self) {
        std::fs::write(self.folder.path().join(GATE), "").unwrap();
    }

    pub fn open_gate(&self) {
        std::fs::remove_file(self.folder.path().join(GATE)).unwrap();
    }

    /// What it has written to stderr since it last started.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    pub fn effects(&self) -> Vec<(String, String)> {
        crate::probe::read_effects(&self.folder.path().join("effects"))
    }

    pub fn effect_words(&self) -> Vec<String> {
        self.effects().into_iter().map(|(_, word)| word).collect()
    }

    /// A field of `/proc/<id>/status` in bytes, such as `VmHWM` for the peak of its memory.
    pub fn memory(&self, field: &str) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() * 1024
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
