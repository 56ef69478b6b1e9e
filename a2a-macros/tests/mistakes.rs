//! Each mistake gives one error, on the author's own line, that says what to do.

#[test]
fn each_mistake_gives_its_one_error() {
    trybuild::TestCases::new().compile_fail("tests/mistakes/*.rs");
}

/// `TRYBUILD=overwrite` takes whatever rustc says, so this holds the snapshots themselves to the rule.
#[test]
fn no_snapshot_has_a_follow_on_error_or_quotes_the_standard_library() {
    for entry in std::fs::read_dir("tests/mistakes").unwrap() {
        let path = entry.unwrap().path().with_extension("stderr");
        let snapshot = std::fs::read_to_string(&path).unwrap();
        let errors = snapshot.lines().filter(|line| line.starts_with("error")).count();
        let mistakes = if path.ends_with("several_mistakes_at_once.stderr") { 5 } else { 1 };
        assert_eq!(errors, mistakes, "{}", path.display());
        // Its lines are shown only where the `rust-src` component is installed.
        assert!(!snapshot.contains("$RUST"), "{}", path.display());
    }
}
