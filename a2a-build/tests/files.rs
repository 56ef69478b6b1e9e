//! The files that a build script and the contract check write.

use a2a_build::{Builder, SecurityScheme};
use a2a_runtime::prelude::*;
use serde_json::{Value, json};
use std::fs;
use std::path::Path;
use std::process::Command;

struct Desk;

#[a2a_agent]
impl Desk {
    /// Asks for a name.
    #[skill]
    fn greet(&self) -> Step<String> {
        DeskContinuation::named().ask("Who is it?")
    }

    #[resume]
    fn named(&self, #[answer] name: String) -> String {
        name
    }

    /// Closes the desk.
    #[skill(scope = "staff")]
    fn close(&self) {}
}

fn read(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn the_card_the_contract_and_each_schema_are_written() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::create_dir(at("schemas")).unwrap();
    for earlier in ["schemas/gone.input.json", "schemas/notes.txt"] {
        fs::write(at(earlier), "{}").unwrap();
    }
    let builder = Builder::new().out_dir(folder.path()).public_url("https://example.com/desk/");
    builder.security(SecurityScheme::Jwt).generate::<Desk>().unwrap();

    let mut names: Vec<_> = fs::read_dir(at("schemas")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["close.input.json", "greet.input.json", "greet.output.json", "named.answer.json", "notes.txt"]);
    assert_eq!(read(at("schemas/named.answer.json"))["required"], json!(["name"]));
    assert_eq!(read(at("contract.json")), json!(Desk::contract()));
    let card = read(at("agent-card.json"));
    assert_eq!(card["supportedInterfaces"][0]["url"], "https://example.com/desk/a2a");
    assert_eq!(card["securitySchemes"]["bearer"]["bearerFormat"], "JWT");
    assert_eq!(card["skills"].as_array().unwrap().len(), 1, "a skill with a scope is not public");
}

#[test]
fn keys_are_sorted_and_a_second_run_touches_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (builder, path) = (Builder::new().out_dir(folder.path()), folder.path().join("contract.json"));
    builder.clone().generate::<Desk>().unwrap();
    assert!(fs::read_to_string(&path).unwrap().starts_with("{\n  \"description\": \"\",\n  \"name\": \"Desk\",\n"));
    fs::File::options().write(true).open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    builder.generate::<Desk>().unwrap();
    assert_eq!(fs::metadata(&path).unwrap().modified().unwrap(), std::time::UNIX_EPOCH);
}

#[test]
fn a_bad_public_url_is_refused() {
    for url in ["example.com", "https://", "https://user@example.com", "https://example.com/?a"] {
        let error = Builder::new().public_url(url).generate::<Desk>().unwrap_err();
        assert!(format!("{error:?}").contains("must be an http or https URL"), "{url}");
    }
}

#[test]
#[ignore = "the next test runs it, in a process with its own environment"]
fn desk_keeps_its_contract() -> Result<(), a2a_build::Error> {
    std::env::var_os("DESK_CONTRACT").map_or(Ok(()), a2a_build::check::<Desk>)
}

#[test]
fn the_check_writes_only_what_it_is_given_leave_to() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("contract.json");
    let check = |leave: &str| {
        let mut test = Command::new(std::env::current_exe().unwrap());
        test.args(["--ignored", "--nocapture"]).env("DESK_CONTRACT", &path).env("A2A_UPDATE_CONTRACT", leave);
        let output = test.output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
    };
    let missing = check("").unwrap_err();
    assert!(missing.contains("A2A_UPDATE_CONTRACT=safe cargo test -p a2a-build desk_keeps_its_contract"), "{missing}");
    assert!(check("1").unwrap_err().contains("must be `safe` or `breaking`"));
    assert_eq!((check("safe"), check("")), (Ok(()), Ok(())));

    let written = fs::read_to_string(&path).unwrap();
    fs::write(&path, written.replace('\n', "\r\n")).unwrap();
    assert_eq!(check(""), Ok(()), "line ends do not count");
    fs::write(&path, written.replace("Closes", "Shuts")).unwrap();
    assert!(check("").unwrap_err().contains("safe: skill `close`: its `description` changed"));

    let broken_twice = written.replace("named", "asked").replace("\"close\"", "\"shut\"");
    fs::write(&path, &broken_twice).unwrap();
    let names = |refusal: String| -> Vec<String> {
        let unaccepted =
            refusal.split_once("not been accepted:").unwrap().1.lines().filter(|line| line.starts_with("  "));
        unaccepted.map(|line| line.split_whitespace().next().unwrap().into()).collect()
    };
    let both = names(check("").unwrap_err());
    assert!(both.len() == 2 && both[0].starts_with("shut-") && both[1].starts_with("asked-"), "{both:?}");
    assert_eq!(names(check(&both[0]).unwrap_err()), both[1..]);
    assert_eq!(fs::read_to_string(&path).unwrap(), broken_twice);
    assert_eq!((check(&both.join(", ")), fs::read_to_string(&path).unwrap()), (Ok(()), written.clone()));

    for (committed, problem) in [(written.replace("named", "asked"), "`asked`: it was removed"), ("<<".into(), "not a")]
    {
        fs::write(&path, &committed).unwrap();
        let refusal = check("safe").unwrap_err();
        assert!(refusal.contains(problem) && refusal.contains("A2A_UPDATE_CONTRACT=breaking"), "{refusal}");
        assert_eq!(fs::read_to_string(&path).unwrap(), committed);
        assert_eq!(check("breaking"), Ok(()));
        assert_eq!(fs::read_to_string(&path).unwrap(), written);
    }
}
