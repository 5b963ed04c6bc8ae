//! Takes passwords out of messages. A connection string in the wrong place on the command line
//! would otherwise be quoted back as an unexpected argument or a missing file.

const MASK: &str = "***";

pub fn without_passwords(message: &str) -> String {
    message
        .split_inclusive('\n')
        .map(|line| mask_settings(&mask_url(line)))
        .collect()
}

/// `scheme://user:password@host`. People leave `@`, `/` and spaces unescaped, so the last `@` ends
/// it.
fn mask_url(line: &str) -> String {
    let masked = || {
        let (scheme, rest) = line.split_once("://")?;
        let (credentials, host) = rest.rsplit_once('@')?;
        let (user, _) = credentials.split_once(':')?;
        Some(format!("{scheme}://{user}:{MASK}@{host}"))
    };
    masked().unwrap_or_else(|| line.to_owned())
}

/// `password=secret` or `password = 'a secret'`.
fn mask_settings(line: &str) -> String {
    let mut masked = String::new();
    let mut rest = line;
    while let Some((before, after)) = rest.split_once("password") {
        masked.extend([before, "password"]);
        rest = after;
        if let Some(value) = after.trim_start().strip_prefix('=') {
            masked.extend(["=", MASK]);
            rest = after_value(value.trim_start());
        }
    }
    masked + rest
}

fn after_value(text: &str) -> &str {
    let quoted = text.starts_with('\'');
    let mut characters = text.char_indices().skip(usize::from(quoted));
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '\'' if quoted => return &text[at + 1..],
            _ if !quoted && character.is_whitespace() => return &text[at..],
            _ => {}
        }
    }
    ""
}

#[cfg(test)]
mod tests {
    #[test]
    fn masks_passwords_and_nothing_else() {
        let cases = [
            (
                "found 'postgres://me:s@ c/t@db/x'\nusage",
                "found 'postgres://me:***@db/x'\nusage",
            ),
            (
                "postgres://db/x?password=secret is bad",
                "postgres://db/x?password=*** is bad",
            ),
            (
                r"host=db password = 'a \' b' user=me",
                "host=db password=*** user=me",
            ),
            ("postgres://me@db:5432/x", "postgres://me@db:5432/x"),
            (
                "password authentication failed",
                "password authentication failed",
            ),
        ];
        for (message, expected) in cases {
            assert_eq!(super::without_passwords(message), expected);
        }
    }
}
