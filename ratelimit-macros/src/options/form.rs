//! Rejects options that are misspelled, repeated or of the wrong form, and says how to fix them.

use darling::ast::NestedMeta;
use quote::ToTokens;
use syn::{Error, Expr, ExprLit, Lit, Path, Result};

use crate::tokens::ungrouped;

/// Each option, with an example of its value.
const EXAMPLES: [(&str, &str); 11] = [
    ("key", "\"login:{user}\""),
    ("limit", "\"10/s\""),
    ("callback", "|limited| .."),
    ("cost", "items.len()"),
    ("tier", "user.plan()"),
    ("skip_if", "user.is_admin"),
    ("wait", "\"2s\""),
    ("count_if", "|output| output.is_err()"),
    ("permit", "permit"),
    ("limiter", "&self.limiter"),
    ("crate", "::ratelimit_core"),
];

pub(super) fn check(list: &[NestedMeta]) -> Result<()> {
    let mut seen = Vec::new();
    for item in list {
        let NestedMeta::Meta(meta) = item else {
            let text = item.to_token_stream();
            let fix = format!("options are named; write `limit = {text}` or `key = {text}`");
            return Err(Error::new_spanned(item, fix));
        };
        let Some(&(name, example)) = EXAMPLES.iter().find(|(name, _)| meta.path().is_ident(name)) else {
            return Err(unknown(meta.path()));
        };
        if seen.contains(&name) {
            let fix = match name {
                "limit" => "write both in one text, as in `limit = \"10/s; 1000/h\"`",
                "key" => "give each key a `#[rate_limit]` of its own",
                _ => "remove one",
            };
            return Err(Error::new_spanned(meta.path(), format!("`{name}` is given twice; {fix}")));
        }
        seen.push(name);

        let value = meta.require_name_value().ok().map(|pair| ungrouped(&pair.value));
        let needed = match (name, value) {
            (_, None) => "a value",
            (_, Some(Expr::Lit(ExprLit { lit: Lit::Str(_), .. }))) => continue,
            ("key" | "limit" | "wait", _) => "a string literal",
            (_, Some(Expr::Path(_))) => continue,
            ("permit" | "crate", _) => "a name",
            _ => continue,
        };
        let fix = format!("`{name}` takes {needed}, as in `{name} = {example}`");
        return Err(Error::new_spanned(meta, fix));
    }
    Ok(())
}

fn unknown(option: &Path) -> Error {
    let written = option.to_token_stream().to_string();
    let names = EXAMPLES.map(|(name, _)| name);
    let likeness = |name: &&str| strsim::jaro_winkler(name, &written);
    let nearest = names.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let fix = match nearest.filter(|name| likeness(name) > 0.85) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("the options are `{}`", names.join("`, `")),
    };
    Error::new_spanned(option, format!("unknown option `{written}`; {fix}"))
}
