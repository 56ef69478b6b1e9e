//! What an agent costs to compile.

use crate::load::cpu_seconds;
use crate::report::{Report, Sample};
use crate::{repository, rounds};
use std::path::Path;
use std::process::Command;

/// The CPU seconds of one cargo command.
fn cargo(arguments: &[&str], folder: &Path, target: &Path) -> f64 {
    let before = cpu_seconds(std::process::id(), true);
    let mut command = Command::new("cargo");
    command
        .args(arguments)
        .arg("--quiet")
        .current_dir(folder)
        .env("CARGO_TARGET_DIR", target)
        .env("CARGO_INCREMENTAL", "0");
    assert!(command.status().unwrap().success());
    cpu_seconds(std::process::id(), true) - before
}

pub fn cold(report: &mut Report) {
    let mut sides =
        [("hello", repository()), ("official", repository().join("tests/peers"))].map(|side| (side, Sample::default()));
    for _ in rounds() {
        for ((package, folder), cpu) in &mut sides {
            cpu.0.push(cargo(&["build", "--release", "-p", package], folder, tempfile::tempdir().unwrap().path()));
        }
    }
    report.target(
        "Cold release build of hello against an echo agent on the official Rust SDK, CPU s",
        &sides[0].1,
        &sides[1].1,
        1.3,
    );
}

pub fn check(report: &mut Report) {
    let (folder, target) = (tempfile::tempdir().unwrap(), repository().join("target/bench-check"));
    let runtime = repository().join("a2a-runtime");
    let manifest = format!(
        "[package]\nname = \"many\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n[dependencies]\na2a-runtime.path = {runtime:?}\n"
    );
    std::fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    std::fs::copy(repository().join("Cargo.lock"), folder.path().join("Cargo.lock")).unwrap();
    let check = |skills: usize| {
        let skill = |n| {
            format!(
                "/// Skill {n}.\n#[skill]\nasync fn skill_{n}(&self, name: String, count: u32) -> String {{ name.repeat(count as usize) }}\n"
            )
        };
        let source = format!(
            "pub struct Many;\n#[a2a_runtime::a2a_agent]\nimpl Many {{\n{}}}",
            (0..skills).map(skill).collect::<String>()
        );
        std::fs::write(folder.path().join("lib.rs"), source).unwrap();
        cargo(&["check"], folder.path(), &target)
    };
    check(1);
    let (large, small) = rounds().map(|_| (check(200), check(20))).unzip();
    report.target("`cargo check` of 200 skills against 20, CPU s", &Sample(large), &Sample(small), 12.0);
}
