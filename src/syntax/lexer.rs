//! Just enough SQL lexing to tell code from quotes and comments.

use std::ops::Range;

/// Postgres silently cuts a longer name.
pub(crate) const MAX_NAME_BYTES: usize = 63;

/// What a stretch of SQL text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Region {
    Code,
    /// `'...'`
    String,
    /// `E'...'`, where a backslash escapes.
    EscapeString,
    /// `"..."`
    Identifier,
    /// `$tag$...$tag$`
    DollarQuote,
    Comment,
}

/// Cuts `sql` into regions. The error names the one that is never closed.
pub(crate) fn regions(sql: &str) -> Result<Vec<(Region, Range<usize>)>, &'static str> {
    let bytes = sql.as_bytes();
    let mut found: Vec<(Region, Range<usize>)> = Vec::new();
    let mut at = 0;
    while at < bytes.len() {
        let rest = &bytes[at..];
        let (region, length) = match rest {
            [b'\'', ..] if continues_escape_string(sql, &found) => (
                Region::EscapeString,
                quoted(rest, true).ok_or("a quote is never closed")?,
            ),
            [b'\'', ..] => (
                Region::String,
                quoted(rest, false).ok_or("a quote is never closed")?,
            ),
            [b'e' | b'E', b'\'', ..] => (
                Region::EscapeString,
                1 + quoted(&rest[1..], true).ok_or("a quote is never closed")?,
            ),
            [b'"', ..] => (
                Region::Identifier,
                quoted(rest, false).ok_or("a double quote is never closed")?,
            ),
            [b'-', b'-', ..] => (
                Region::Comment,
                memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()),
            ),
            [b'/', b'*', ..] => (
                Region::Comment,
                block_comment(rest).ok_or("a comment is never closed")?,
            ),
            [b'$', ..] => match dollar_tag(rest) {
                Some(tag) => {
                    let body = memchr::memmem::find(&rest[tag.len()..], tag);
                    (
                        Region::DollarQuote,
                        2 * tag.len() + body.ok_or("a dollar quote is never closed")?,
                    )
                }
                None => (Region::Code, 1),
            },
            [first, ..] if starts_word(*first) => (
                Region::Code,
                rest.iter()
                    .take_while(|byte| continues_word(**byte))
                    .count(),
            ),
            _ => (Region::Code, 1),
        };
        match found.last_mut() {
            Some((Region::Code, range)) if region == Region::Code => range.end += length,
            _ => found.push((region, at..at + length)),
        }
        at += length;
    }
    Ok(found)
}

/// Postgres joins strings that only white space with a newline separates, in the first one's
/// syntax.
fn continues_escape_string(sql: &str, found: &[(Region, Range<usize>)]) -> bool {
    let mut newline = false;
    for (region, range) in found.iter().rev() {
        let text = &sql[range.clone()];
        match region {
            Region::Code if text.trim().is_empty() => newline |= text.contains(['\n', '\r']),
            Region::Comment if text.starts_with("--") => {}
            _ => return newline && *region == Region::EscapeString,
        }
    }
    false
}

pub(crate) fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

pub(crate) fn continues_word(byte: u8) -> bool {
    starts_word(byte) || byte.is_ascii_digit() || byte == b'$'
}

/// The length of the quoted text that `bytes` starts with, quotes included.
fn quoted(bytes: &[u8], backslash: bool) -> Option<usize> {
    let quote = bytes[0];
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\\' if backslash => at += 2,
            byte if byte == quote && bytes.get(at + 1) == Some(&quote) => at += 2,
            byte if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

fn block_comment(bytes: &[u8]) -> Option<usize> {
    let mut depth = 1;
    let mut at = 2;
    while depth > 0 {
        match bytes.get(at..at + 2)? {
            b"/*" => {
                depth += 1;
                at += 2;
            }
            b"*/" => {
                depth -= 1;
                at += 2;
            }
            _ => at += 1,
        }
    }
    Some(at)
}

fn dollar_tag(bytes: &[u8]) -> Option<&[u8]> {
    let name = bytes[1..]
        .iter()
        .take_while(|byte| continues_word(**byte) && **byte != b'$')
        .count();
    let valid = bytes.get(1 + name) == Some(&b'$') && !bytes[1].is_ascii_digit();
    valid.then(|| &bytes[..name + 2])
}

/// The parts of `sql` between `separator`s that stand outside quotes, comments and brackets.
/// It fails unless the text is balanced, so no part can reach out of brackets put around it.
pub(crate) fn split(sql: &str, separator: u8) -> Result<Vec<&str>, &'static str> {
    if sql.contains('\0') {
        return Err("it holds a NUL character");
    }
    let mut parts = Vec::new();
    let mut open = Vec::new();
    let mut start = 0;
    for at in code(sql)? {
        match sql.as_bytes()[at] {
            b'(' => open.push(b')'),
            b'[' => open.push(b']'),
            byte @ (b')' | b']') if open.pop() != Some(byte) => {
                return Err("it closes a bracket that it did not open");
            }
            byte if byte == separator && open.is_empty() => {
                parts.push(&sql[start..at]);
                start = at + 1;
            }
            b';' => return Err("it holds a semicolon"),
            _ => {}
        }
    }
    parts.push(&sql[start..]);
    if open.is_empty() {
        Ok(parts)
    } else {
        Err("a bracket is never closed")
    }
}

fn code(sql: &str) -> Result<impl Iterator<Item = usize>, &'static str> {
    Ok(regions(sql)?
        .into_iter()
        .filter(|(region, _)| *region == Region::Code)
        .flat_map(|(_, range)| range))
}

/// The terms that must all be true for the condition `sql` to be. It errs towards fewer and longer
/// ones.
pub(crate) fn conjuncts(sql: &str) -> Vec<&str> {
    let sql = sql.trim();
    if let Some(inner) = sql
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'))
        && split(inner, b',').is_ok()
    {
        return conjuncts(inner);
    }
    let bytes = sql.as_bytes();
    let mut depth = 0;
    let mut start = 0;
    let mut terms = Vec::new();
    for at in code(sql).into_iter().flatten() {
        depth += i32::from(matches!(bytes[at], b'(' | b'['))
            - i32::from(matches!(bytes[at], b')' | b']'));
        if depth != 0 || (at > 0 && continues_word(bytes[at - 1])) {
            continue;
        }
        let length = bytes[at..]
            .iter()
            .take_while(|byte| continues_word(**byte))
            .count();
        match &*bytes[at..at + length].to_ascii_lowercase() {
            b"or" | b"case" => return vec![sql],
            b"and" => terms.extend(conjuncts(
                &sql[std::mem::replace(&mut start, at + length)..at],
            )),
            _ => {}
        }
    }
    if start == 0 {
        vec![sql]
    } else {
        [terms, conjuncts(&sql[start..])].concat()
    }
}

/// The bare words of `sql` in lower case, each with its position. Those in quotes and comments are
/// none.
pub(crate) fn words(sql: &str) -> Vec<(usize, String)> {
    let bytes = sql.as_bytes();
    let mut words = Vec::new();
    let mut end = 0;
    for at in code(sql).into_iter().flatten() {
        if at >= end && starts_word(bytes[at]) {
            end = at
                + bytes[at..]
                    .iter()
                    .take_while(|byte| continues_word(**byte))
                    .count();
            words.push((at, sql[at..end].to_ascii_lowercase()));
        }
    }
    words
}

/// Whether `sql` has one of these lower-case keywords.
pub(crate) fn has_keyword(sql: &str, keywords: &[&str]) -> bool {
    words(sql)
        .iter()
        .any(|(_, word)| keywords.contains(&word.as_str()))
}

/// All that may be a name in `sql`, bare or quoted. `None` where the text cannot tell.
pub(crate) fn names(sql: &str) -> Option<Vec<String>> {
    let mut names: Vec<String> = words(sql).into_iter().map(|(_, word)| word).collect();
    for (region, range) in regions(sql).ok()? {
        if region != Region::Identifier {
            continue;
        }
        // `U&"..."` spells a name with escapes.
        if sql[..range.start].ends_with("U&") || sql[..range.start].ends_with("u&") {
            return None;
        }
        names.push(sql[range.start + 1..range.end - 1].replace("\"\"", "\""));
    }
    for name in &mut names {
        // Postgres cuts a longer name to this length.
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
    }
    Some(names)
}

/// Whether `sql` has this name. Where the text cannot tell, the answer is yes.
pub(crate) fn mentions(sql: &str, name: &str) -> bool {
    mentioned_in(sql)(name)
}

/// The same for many names, with one reading of `sql`.
pub(crate) fn mentioned_in(sql: &str) -> impl Fn(&str) -> bool + use<> {
    let names = names(sql);
    move |name| {
        let has_it = |names: &Vec<String>| names.iter().any(|found| found == name);
        names.as_ref().is_none_or(has_it)
    }
}

/// Whether there is nothing but white space and comments.
pub(crate) fn is_blank(sql: &str) -> bool {
    regions(sql).is_ok_and(|regions| {
        regions
            .into_iter()
            .all(|(region, range)| region == Region::Comment || sql[range].trim().is_empty())
    })
}

/// Whether the text ends inside a `--` comment, which would swallow whatever followed on its line.
pub(crate) fn ends_in_comment(sql: &str) -> bool {
    sql.contains("--")
        && regions(sql).is_ok_and(|all| matches!(all.last(), Some((Region::Comment, _))))
}

/// The comma-separated items of a list that has no blank item and no parameter.
pub(crate) fn list(sql: &str) -> Result<Vec<&str>, &'static str> {
    let bytes = sql.as_bytes();
    let parameter = |at: usize| bytes[at] == b'$' && (at == 0 || !continues_word(bytes[at - 1]));
    if code(sql)?.any(parameter) {
        return Err("it holds a parameter such as $1; write the value itself");
    }
    let items = split(sql, b',')?;
    if items.iter().any(|item| is_blank(item)) {
        return Err(if items.len() == 1 {
            "it is empty"
        } else {
            "it has a stray comma"
        });
    }
    Ok(items.into_iter().map(str::trim).collect())
}

/// One statement, without the semicolon that may end it.
pub(crate) fn statement(sql: &str) -> Result<&str, &'static str> {
    let mut parts = split(sql, b';')?.into_iter().filter(|part| !is_blank(part));
    match (parts.next(), parts.next()) {
        (Some(only), None) => Ok(only.trim()),
        (None, _) => Err("it is empty"),
        _ => Err("it holds more than one statement"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separators_count_only_in_code() {
        let sql = "f(a, b), 'x,''', E'\\',', \"a,\", $t$,$$,$t$, /* , /* , */ , */ a$b$ -- ,";
        assert_eq!(split(sql, b',').unwrap().len(), 6);
    }

    #[test]
    fn text_that_could_reach_out_of_its_brackets_is_refused() {
        for sql in [
            "a) OR (b",
            "a; b",
            "'a",
            "(a]",
            "a /* b",
            "$x$ a",
            "a = $1",
            "",
            "-- a",
            "E'a'\n'\\'",
        ] {
            assert!(list(sql).is_err(), "{sql}");
        }
    }

    #[test]
    fn keywords_count_only_as_whole_words_in_code() {
        let subquery = |sql| has_keyword(sql, &["select", "table"]);
        assert!(subquery("id IN (Select 1)") && subquery("id IN(TABLE t)"));
        assert!(!subquery(
            "kind = 'vegetable' AND \"table\" = $$select$$ AND selected -- select"
        ));
    }

    #[test]
    fn names_follow_the_rules_of_sql() {
        let cases = [
            ("t.ID > 0", "id", true),
            ("t.ID > 0", "ID", false),
            (r#""a""B" > 0"#, "a\"B", true),
            ("valid AND kind = 'id' /* id */", "id", false),
            (r#"U&"\0069d" > 0"#, "id", true),
            (&"n".repeat(70), &"n".repeat(63), true),
        ];
        for (sql, name, expected) in cases {
            assert_eq!(mentions(sql, name), expected, "{name} in {sql}");
        }
    }

    #[test]
    fn a_statement_may_end_in_a_semicolon() {
        assert_eq!(statement("SELECT ';' ; -- done\n"), Ok("SELECT ';'"));
        assert!(statement("SELECT 1; SELECT 2").is_err());
    }
}
