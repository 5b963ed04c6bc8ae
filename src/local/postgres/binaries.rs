//! Finding the installed server binaries.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::output_of;

const OVERRIDE: &str = "PGWRIGHT_PG_BIN";
const OLDEST: u32 = 15;

/// Where packages keep versions off `PATH`: a parent, and how the names of its entries begin.
/// `scripts/ensure-postgres` has the same list.
const HOMES: &[(&str, &str)] = &[
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/usr/libexec", "postgresql"),
    ("/usr/lib", "postgresql"),
    ("/usr/local", "pgsql"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql"),
    ("/Applications/Postgres.app/Contents/Versions", ""),
];

/// Each package manager, and the command with which it installs a server.
const INSTALLERS: &[(&str, &str)] = &[
    ("apt-get", "sudo apt-get install postgresql"),
    ("dnf", "sudo dnf install postgresql-server"),
    ("yum", "sudo yum install postgresql-server"),
    ("zypper", "sudo zypper install postgresql-server"),
    ("pacman", "sudo pacman -S postgresql"),
    ("apk", "sudo apk add postgresql"),
    ("brew", "brew install postgresql@18"),
];

/// A directory that holds `initdb` and `postgres`.
#[derive(Clone, Debug)]
pub struct Binaries {
    pub dir: PathBuf,
    pub major: u32,
}

impl Binaries {
    /// The binaries of version `major`, or else the newest.
    pub fn find(major: Option<u32>) -> io::Result<Self> {
        let Some(dir) = env::var_os(OVERRIDE).filter(|dir| !dir.is_empty()) else {
            return Self::among(&candidates(), major);
        };
        let dir = std::path::absolute(dir)?;
        let holds = match Self::at(&dir) {
            Some(found) if found.fits(major) => return Ok(found),
            Some(found) => format!("Postgres {}", found.major),
            None => "no working initdb and postgres".to_owned(),
        };
        let dir = dir.display();
        let why =
            format!("but {OVERRIDE} is {dir}, which holds {holds}. Change or unset {OVERRIDE}");
        Err(unmet(io::ErrorKind::InvalidInput, major, &why))
    }

    /// Like [`Binaries::find`], in these directories. If none fits, the error's kind is `NotFound`.
    pub fn among(dirs: &[PathBuf], major: Option<u32>) -> io::Result<Self> {
        let fitting = dirs
            .iter()
            .filter_map(|dir| Self::at(dir))
            .filter(|found| found.fits(major));
        if let Some(newest) = fitting.min_by_key(|found| Reverse(found.major)) {
            return Ok(newest);
        }
        let installer = INSTALLERS
            .iter()
            .find(|(tool, _)| on_path().any(|dir| dir.join(tool).exists()));
        let install = match (major, installer) {
            (None, Some((_, command))) => format!("Install it with `{command}`"),
            _ => "Install it".to_owned(),
        };
        let why = format!(
            "which was not found. {install}, or set {OVERRIDE} to the directory of its initdb"
        );
        Err(unmet(io::ErrorKind::NotFound, major, &why))
    }

    fn fits(&self, major: Option<u32>) -> bool {
        major.map_or(self.major >= OLDEST, |major| self.major == major)
    }

    fn at(dir: &Path) -> Option<Self> {
        if !dir.join("initdb").is_file() {
            return None;
        }
        // It prints "postgres (PostgreSQL) 15.4 (Debian 15.4-1)", or "postgres (PostgreSQL)
        // 19beta1".
        let version = output_of(dir.join("postgres"), &["--version"])?;
        let major = version
            .split(|c: char| !c.is_ascii_digit())
            .find(|digits| !digits.is_empty())?;
        Some(Self {
            dir: dir.to_owned(),
            major: major.parse().ok()?,
        })
    }
}

fn unmet(kind: io::ErrorKind, major: Option<u32>, why: &str) -> io::Error {
    let message = match major {
        Some(major) => {
            format!("its data needs Postgres {major}, {why}, or delete the folder to start empty")
        }
        None => format!("it needs Postgres {OLDEST} or later, {why}"),
    };
    io::Error::new(kind, message)
}

/// The absolute directories of `PATH`: the server does not start in our working directory.
fn on_path() -> impl Iterator<Item = PathBuf> {
    let dirs: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    dirs.into_iter().filter(|dir| dir.is_absolute())
}

fn candidates() -> Vec<PathBuf> {
    let mut dirs: Vec<_> = on_path().collect();
    dirs.extend(output_of("pg_config", &["--bindir"]).map(PathBuf::from));
    for (parent, prefix) in HOMES {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(prefix) {
                dirs.extend([entry.path().join("bin"), entry.path()]);
            }
        }
    }
    let mut seen = std::collections::HashSet::new();
    dirs.retain(|dir| seen.insert(dir.clone()));
    dirs
}
