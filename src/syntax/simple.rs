//! Recognises a condition that only compares a row's columns with constants.

use super::lexer::{self, Region};

/// The words that may stand before a bracket: keywords, and functions that are as harmless.
const BEFORE_BRACKET: [&str; 15] = [
    "all",
    "and",
    "any",
    "between",
    "coalesce",
    "date_trunc",
    "from",
    "in",
    "like",
    "lower",
    "not",
    "now",
    "or",
    "row",
    "upper",
];

/// Whether the condition reads no table, gives the same answer throughout a transaction, and has no
/// division or cast that could fail for some row. It errs towards no.
pub(crate) fn is_simple(sql: &str) -> bool {
    let Ok(regions) = lexer::regions(sql) else {
        return false;
    };
    // Each constant becomes a quote, and each quoted name a word.
    let mut code = String::new();
    for (region, range) in regions {
        code.push_str(match region {
            Region::Code => &sql[range],
            Region::String | Region::EscapeString | Region::DollarQuote => "'",
            Region::Identifier => "name",
            Region::Comment => " ",
        });
    }
    let code = code.replace("'::", "' ").to_ascii_lowercase();
    let is_harmless = |(at, _): (usize, &str)| {
        let word = last_word(&code[..at]);
        word.is_empty() || BEFORE_BRACKET.contains(&word)
    };
    !lexer::has_keyword(sql, &["select", "table", "values"])
        && !code.contains(['/', '%', '*', '^', ':', '~'])
        && code.match_indices('(').all(is_harmless)
}

/// With its schema, if it has one.
fn last_word(code: &str) -> &str {
    let code = code.trim_end();
    let is_part = |byte: &u8| lexer::continues_word(*byte) || *byte == b'.';
    &code[code.len() - code.bytes().rev().take_while(is_part).count()..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_simple_condition_has_no_query_and_no_unknown_function() {
        let simple = [
            "(day = 3)",
            "target.\"a(\" IN ('x/y', 'select') AND (at >= '2026-01-01'::date)",
            "at > now() - interval '7 days' /* f(x) */",
            "LOWER (k) = ANY (ARRAY['é'])",
        ];
        let others = [
            "day IN (SELECT 1)",
            "day = last_day()",
            "day = \"now\" ()",
            "day = mine.now()",
            "v::int > 0",
            "1 / n > 0",
        ];
        for sql in simple {
            assert!(is_simple(sql), "{sql}");
        }
        for sql in others {
            assert!(!is_simple(sql), "{sql}");
        }
    }
}
