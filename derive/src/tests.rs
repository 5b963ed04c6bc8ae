use proc_macro2::{Span, TokenStream, TokenTree};

use crate::expand;

fn expanded(source: &str) -> syn::Result<TokenStream> {
    expand::record(&syn::parse_str(source).unwrap())
}

/// The part of a one-line source that the compiler would underline.
fn underlined(source: &str, span: Span) -> &str {
    &source[span.start().column..span.end().column]
}

#[test]
fn an_error_points_at_the_culprit() {
    let whole = [
        ("enum E { A }", "enum", "derive `ToSql`"),
        ("union U { a: i32 }", "union", "named fields"),
        ("struct S(i32);", "(i32)", "they name the columns"),
        ("struct S;", "S", "at least one field"),
        (
            "#[record(skip)] struct S { a: i32 }",
            "#[record(skip)]",
            "goes on a field",
        ),
    ];
    let fields = [
        ("#[record(skip)] a: i32", "S", "not skipped"),
        (r#"#[record(name = "b")] a: i32"#, "name", "unknown option"),
        ("#[record(skip, skip)] a: i32", "skip", "given twice"),
        (
            r#"#[record(type = "int")] #[record(type = "int")] a: i32"#,
            "type",
            "`type` is given twice",
        ),
        (
            r#"#[record(rename = "b", skip)] a: i32"#,
            "skip",
            "remove `skip` or `rename`",
        ),
        (
            r#"#[record(skip, type = "int")] a: i32"#,
            "skip",
            "remove `skip` or `type`",
        ),
        ("#[record(skip = true)] a: i32", "skip", "takes no value"),
        ("#[record(rename)] a: i32", "rename", "Order Date"),
        (r#"#[record(rename = "")] a: i32"#, r#""""#, "not empty"),
        ("#[record(type = text)] a: i32", "text", "expected a string"),
        (
            r#"r#type: i32, #[record(rename = "type")] b: i32"#,
            r#""type""#,
            r#"`r#type` and `b` both write the column "type""#,
        ),
        (r#"#[record(rename = "b")] a: i32, b: i32"#, "b", "both"),
    ];
    let check = |source: &str, culprit: &str, words: &str| {
        let error = expanded(source).unwrap_err();
        assert!(error.to_string().contains(words), "{source}: {error}");
        assert_eq!(underlined(source, error.span()), culprit, "{source}");
    };
    for (source, culprit, words) in whole {
        check(source, culprit, words);
    }
    for (fields, culprit, words) in fields {
        check(&format!("struct S {{ {fields} }}"), culprit, words);
    }
}

#[test]
fn each_faulty_field_is_reported() {
    let source = "struct S { #[record(x)] a: i32, b: i32, #[record(y)] c: i32 }";
    let errors = expanded(source).unwrap_err().into_iter();
    let culprits: Vec<_> = errors.map(|e| underlined(source, e.span())).collect();
    assert_eq!(culprits, ["x", "y"]);
}

#[test]
fn both_calls_that_need_to_sql_name_the_type_with_its_span() {
    fn mentions(tokens: TokenStream) -> Vec<Span> {
        let spans = |token| match token {
            TokenTree::Group(group) => mentions(group.stream()),
            TokenTree::Ident(name) if name == "Instant" => vec![name.span()],
            _ => Vec::new(),
        };
        tokens.into_iter().flat_map(spans).collect()
    }
    let source = "struct S { seen: Instant }";
    let spans = mentions(expanded(source).unwrap()).into_iter();
    let culprits: Vec<_> = spans.map(|span| underlined(source, span)).collect();
    assert_eq!(culprits, ["Instant", "Instant"]);
}
