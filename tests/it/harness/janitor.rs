//! Clean-up that happens however the test binary ends. Statics are never dropped, and a killed
//! process drops nothing, so it is left to a shell that waits for a pipe from us to close.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

/// Servers stop at the same moment, and need their data until they have.
const REMOVE_ROOT: &str = r#"
    for _ in $(seq 300); do
        [ -n "$(find "$1" -name postmaster.pid)" ] || { rm -rf "$1" && exit; }
        sleep 0.1
    done
    rm -rf "$1""#;

static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = TempDir::with_prefix("pgwright-test-")
        .expect("a temporary folder")
        .keep();
    at_exit(REMOVE_ROOT, &root);
    root
});

/// A new folder, removed on drop or else when the test binary ends.
pub fn temp_dir() -> TempDir {
    TempDir::new_in(&*ROOT).expect("a temporary folder")
}

/// Runs a shell script, with `argument` as `$1`, once this process is gone.
pub fn at_exit(script: &str, argument: impl AsRef<OsStr>) {
    let mut shell = Command::new("/bin/sh");
    shell
        .arg("-c")
        .arg(format!("trap '' HUP; read -r _\n{script}"))
        .arg("pgwright-janitor")
        .arg(argument);
    shell
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    std::mem::forget(shell.spawn().expect("a shell"));
}
