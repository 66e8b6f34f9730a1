//! Parses a key such as `"login:{user}:{ip}"`.

use quote::ToTokens;
use syn::{Error, Expr, LitStr, Result};

/// A key split into its rule name and the literal text around its values.
pub(crate) struct Template {
    pub(crate) source: LitStr,
    /// The leading literal, colon-separated parts: the longest name that the rule may have.
    pub(crate) head: String,
    /// The text before each value, and after the last.
    pub(crate) literals: Vec<String>,
    pub(crate) values: Vec<Expr>,
}

impl Template {
    pub(crate) fn parse(source: &LitStr) -> Result<Self> {
        let fail = |cause: &str| Error::new(source.span(), cause);
        let (mut literals, placeholders) = split(&source.value()).map_err(fail)?;

        let head_len = match literals[0].rfind(':') {
            _ if placeholders.is_empty() => literals[0].len(),
            Some(colon) => literals[0][..colon].trim_end_matches(':').len(),
            None => {
                return Err(fail(
                    "a placeholder cannot be part of the rule name; put a literal name and a colon first, as in \"login:{user}\"",
                ));
            }
        };
        let head: String = literals[0].drain(..head_len).collect();
        ratelimit_policy::check_rule_name(&head).map_err(|error| fail(&error.to_string()))?;

        for separator in literals.iter().take(placeholders.len()).skip(1) {
            if separator.is_empty() {
                return Err(fail(
                    "adjacent placeholders would let different values share a bucket; put a separator between them, as in \"{a}:{b}\"",
                ));
            }
            if separator.starts_with('\\') {
                return Err(fail(
                    "a backslash cannot separate placeholders, since it is the escape character; use `:`",
                ));
            }
        }

        let values = placeholders.iter().map(|text| expression(text, source)).collect::<Result<_>>()?;
        Ok(Self { source: source.clone(), head, literals, values })
    }
}

/// Splits `text` into its literal pieces and, one fewer, the source text of its placeholders.
fn split(text: &str) -> std::result::Result<(Vec<String>, Vec<String>), &'static str> {
    let (mut literals, mut placeholders) = (Vec::new(), Vec::new());
    let mut literal = String::new();
    let mut rest = text;
    while let Some(brace) = rest.find(['{', '}']) {
        literal.push_str(&rest[..brace]);
        rest = &rest[brace..];
        if rest.starts_with("{{") || rest.starts_with("}}") {
            literal.push_str(&rest[..1]);
            rest = &rest[2..];
        } else if rest.starts_with('}') {
            return Err("unmatched `}` in the key; write `}}` for a literal brace");
        } else {
            // The lexer knows which braces belong to the expression's own blocks and strings.
            let end = rest
                .match_indices('}')
                .map(|(end, _)| end)
                .find(|&end| syn::parse_str::<proc_macro2::Group>(&rest[..=end]).is_ok())
                .ok_or("unclosed `{` in the key; close it with `}`, or write `{{` for a literal brace")?;
            literals.push(std::mem::take(&mut literal));
            placeholders.push(rest[1..end].to_owned());
            rest = &rest[end + 1..];
        }
    }
    literals.push(literal + rest);
    Ok((literals, placeholders))
}

/// Parses one placeholder, with the literal's span so that names resolve where it was written.
fn expression(text: &str, source: &LitStr) -> Result<Expr> {
    if text.trim().is_empty() {
        return Err(Error::new(
            source.span(),
            "empty placeholder; name the value inside it, as in \"login:{user}\"",
        ));
    }
    LitStr::new(text, source.span()).parse().map_err(|error| {
        let fix = match text.rsplit_once(':') {
            Some((value, spec)) if syn::parse_str::<Expr>(value).is_ok() => {
                format!(
                    "a key takes no format specifier, so write `{{format_args!(\\\"{{:{spec}}}\\\", {value})}}`"
                )
            }
            _ => error.to_string(),
        };
        Error::new_spanned(source.to_token_stream(), format!("`{{{text}}}` is not a Rust expression: {fix}"))
    })
}
