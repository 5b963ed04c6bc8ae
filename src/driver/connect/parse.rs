//! Reads a connection string. In a malformed one any part may be a piece of the password, so errors
//! quote no value.

use percent_encoding::percent_decode_str;

use super::keys::{self, Values};
use crate::error::{Error, Result};

const ENCODE: &str =
    "In a user name or a password, write @ as %40, / as %2F, ? as %3F, & as %26 and % as %25";
const QUOTE: &str = "Put a value that has spaces in single quotes";

pub(super) fn parse(text: &str) -> Result<Values> {
    let text = text.trim_start();
    let mut values = Values::new();
    if let Some(rest) = ["postgres://", "postgresql://"]
        .iter()
        .find_map(|scheme| text.strip_prefix(scheme))
    {
        url(rest.trim_end(), &mut values)?;
    } else if text
        .split('=')
        .next()
        .is_some_and(|start| start.contains([':', '/']))
    {
        return Err(malformed(
            "it is no URL that starts with postgres:// or postgresql://",
            "Give one, or key=value pairs",
        ));
    } else if text.contains('=') {
        pairs(text, &mut values)?;
    } else if !text.is_empty() {
        values.insert("dbname", text.trim_end().to_owned());
    }
    Ok(values)
}

fn url(text: &str, values: &mut Values) -> Result<()> {
    let (credentials, rest) = split_credentials(text);
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = address.split_once('/').unwrap_or((address, ""));
    // That is no database's name, but the rest of a URL whose password has a slash.
    let after_at = database.split_once('@').map(|(_, after)| after);
    if after_at.is_some_and(|after| after.contains(['/', ':'])) {
        return Err(malformed("it has an @ after the host", ENCODE));
    }
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers
        .split(',')
        .map(host_and_port)
        .collect::<Result<_>>()?;
    let hosts = hosts.join(",");
    let ports = ports.join(",");
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    for (key, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
        values.insert(key, decode(value)?);
    }

    let mut secret = query.contains('@');
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter
            .split_once('=')
            .ok_or_else(|| malformed("a parameter after the ? has no =", ENCODE))?;
        let (key, value) = setting(&decode(name)?, decode(value)?, secret, ENCODE)?;
        secret |= key.ends_with("password");
        values.insert(key, value);
    }
    Ok(())
}

/// The user and password, and what follows their `@`. They end before the first slash, and may hold
/// a `?` that begins no parameter.
fn split_credentials(text: &str) -> (&str, &str) {
    let mut authority = text.split('/').next().unwrap_or_default();
    let first_at = authority.find('@').unwrap_or(0);
    let begins_query = |&(at, _): &(usize, &str)| {
        let name = authority[at + 1..].split_once('=').map(|(name, _)| name);
        at > first_at || name.and_then(keys::known).is_some()
    };
    if let Some((at, _)) = authority.match_indices('?').find(begins_query) {
        authority = &authority[..at];
    }
    match authority.rfind('@') {
        Some(at) => (&text[..at], &text[at + 1..]),
        None => ("", text),
    }
}

fn host_and_port(server: &str) -> Result<(&str, &str)> {
    let Some(bracketed) = server.strip_prefix('[') else {
        return Ok(server.split_once(':').unwrap_or((server, "")));
    };
    let parts = match bracketed.split_once("]:") {
        Some(parts) => Some(parts),
        None => bracketed.strip_suffix(']').map(|host| (host, "")),
    };
    match parts {
        Some((host, port)) if !host.is_empty() => Ok((host, port)),
        _ => Err(malformed(
            "its IPv6 address is not closed",
            "Write it as [::1] or [::1]:5432",
        )),
    }
}

fn decode(text: &str) -> Result<String> {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) if text.split('%').skip(1).all(is_escape) => Ok(decoded.into_owned()),
        _ => Err(malformed(
            "it has a % that encodes no UTF-8 character",
            ENCODE,
        )),
    }
}

fn pairs(mut text: &str, values: &mut Values) -> Result<()> {
    while !text.is_empty() {
        let (name, rest) = text
            .split_once('=')
            .filter(|(name, _)| !name.trim_end().contains(char::is_whitespace))
            .ok_or_else(|| malformed("it has a word with no = after it", QUOTE))?;
        let after_password = values.keys().any(|key| key.ends_with("password"));
        let (value, rest) = value(rest.trim_start()).ok_or_else(|| {
            malformed(
                "a quote is not closed",
                r"Inside quotes, write ' as \' and \ as \\",
            )
        })?;
        let (key, value) = setting(name.trim_end(), value, after_password, QUOTE)?;
        values.insert(key, value);
        text = rest.trim_start();
    }
    Ok(())
}

/// The value at the start of `text`, and what follows it.
fn value(text: &str) -> Option<(String, &str)> {
    let quoted = text.starts_with('\'');
    let mut characters = text[usize::from(quoted)..].chars();
    let mut value = String::new();
    loop {
        match characters.next() {
            Some('\\') => value.extend(characters.next()),
            Some('\'') if quoted => break,
            Some(character) if quoted || !character.is_whitespace() => value.push(character),
            None if quoted => return None,
            _ => break,
        }
    }
    Some((value, characters.as_str()))
}

/// The known key called `name`, with its value. `secret` says that `name` could be the tail of a
/// password.
fn setting(
    name: &str,
    value: String,
    secret: bool,
    escaping: &str,
) -> Result<(&'static str, String)> {
    if let Some(key) = keys::known(name) {
        return Ok((key, value));
    }
    if let Some(mode) = keys::as_ssl_mode(name, &value) {
        return Ok(("sslmode", mode.to_owned()));
    }
    let common = "The usual keys are host, port, dbname, user, password, sslmode, sslrootcert, \
                  options, application_name and connect_timeout";
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
    if secret || !name.chars().all(is_plain) {
        let problem = "it has an unknown key, not shown because it may be part of a password";
        return Err(malformed(problem, &format!("{escaping}. {common}")));
    }
    Err(malformed(
        &format!("it has the unknown key {name:?}"),
        common,
    ))
}

fn malformed(problem: &str, remedy: &str) -> Error {
    Error::invalid_options(format!(
        "cannot read the connection string: {problem}. {remedy}"
    ))
}
