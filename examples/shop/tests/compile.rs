#[test]
fn agents_are_checked_at_compile_time() {
    let cases = trybuild::TestCases::new();
    cases.pass("tests/compile/quote_schema.rs");
    cases.compile_fail("tests/compile/argument_without_schema.rs");
}
