//! The README and the manual hold together.

use a2a_tests::manual::PAGES;
use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

#[test]
fn every_page_is_compiled_and_listed_in_the_readme() {
    let files = root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    for page in files.filter(|name| name.ends_with(".md")) {
        assert!(PAGES.contains(&page.trim_end_matches(".md")), "add {page} to tests/src/manual.rs");
        assert!(read("README.md").contains(&format!("(docs/{page})")), "link to {page} from the README");
    }
}

#[test]
fn the_readmes_rust_is_compiled_elsewhere_and_its_first_agent_is_short() {
    let readme = read("README.md");
    let blocks: Vec<_> = readme.split("```rust\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert_eq!(blocks[0], read("examples/hello/src/main.rs"));
    assert!(blocks[0].lines().filter(|line| !line.is_empty()).count() <= 15);
    assert!(blocks[1..].iter().all(|block| read("docs/pauses.md").contains(block)));
}

#[test]
fn every_link_within_the_project_leads_somewhere() {
    for page in PAGES.iter().map(|page| PathBuf::from(format!("docs/{page}.md"))).chain(["README.md".into()]) {
        let text = read(&page);
        for link in text
            .split("](")
            .skip(1)
            .map(|rest| rest.split_once(')').unwrap().0)
            .filter(|link| !link.starts_with("http"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name("").join(file) };
            let is_heading = |line: &str| {
                line.starts_with('#') && line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-") == anchor
            };
            assert!(
                root().join(&target).exists() && (anchor.is_empty() || read(&target).lines().any(is_heading)),
                "{link} in {page:?}"
            );
        }
    }
}
