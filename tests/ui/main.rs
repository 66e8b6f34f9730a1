//! What the compiler says about the attribute. `TRYBUILD=overwrite` rewrites the `.stderr` files.

#[test]
fn mistakes_are_reported_where_they_are_made_and_strict_crates_compile() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/ui/fail/*.rs");
    if cfg!(not(any(feature = "actix", feature = "axum"))) {
        cases.compile_fail("tests/ui/without_web/*.rs");
    }
    cases.pass("tests/ui/pass/*.rs");
}
