//! A key template is rejected, or names a rule and keeps its values apart.

#![no_main]

#[expect(dead_code)]
#[path = "../../ratelimit-macros/src/template.rs"]
mod template;

use template::Template;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let source = syn::LitStr::new(text, proc_macro2::Span::call_site());
    let Ok(Template { head, literals, values, .. }) = Template::parse(&source) else { return };
    ratelimit_policy::check_rule_name(&head).unwrap();
    assert_eq!(literals.len(), values.len() + 1);
    if values.is_empty() {
        assert_eq!(head.replace('{', "{{").replace('}', "}}"), text);
    } else {
        assert!(literals[0].starts_with(':'), "a value could choose the rule");
        assert!(literals[1..values.len()].iter().all(|separator| !separator.is_empty()));
    }
});
