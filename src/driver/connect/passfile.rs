//! The password file, `~/.pgpass`.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

/// The file's text, which is empty if there is no file, or why it must be ignored.
pub(super) fn read(path: &Path) -> Result<String, String> {
    let ignored = |why: &str| format!("The password file {} was ignored: {why}", path.display());
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        other => other.map_err(|error| ignored(&error.to_string()))?,
    };
    if !metadata.is_file() {
        return Err(ignored("it is not a plain file"));
    }
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 != 0 {
        return Err(ignored("others have access to it. Run chmod 600 on it"));
    }
    let bytes = fs::read(path).map_err(|error| ignored(&error.to_string()))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The password on the first line that matches one of the hosts, the port, the database and the
/// user.
pub(super) fn find(
    text: &str,
    hosts: &[&str],
    [port, database, user]: [&str; 3],
) -> Option<String> {
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .find_map(|mut line| {
            for wanted in [hosts, &[port], &[database], &[user]] {
                let (value, rest) = field(line);
                if !line.starts_with("*:") && !wanted.contains(&value.as_str()) {
                    return None;
                }
                line = rest?;
            }
            Some(field(line).0)
        })
}

/// The first field, and what follows its colon.
fn field(line: &str) -> (String, Option<&str>) {
    let mut value = String::new();
    let mut characters = line.chars();
    loop {
        match characters.next() {
            Some(':') => return (value, Some(characters.as_str())),
            Some('\\') => value.push(characters.next().unwrap_or('\\')),
            Some(character) => value.push(character),
            None => return (value, None),
        }
    }
}
