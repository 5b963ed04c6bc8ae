//! The folder's layout, a stored format that later releases must open.
//!
//! | Entry | Holds |
//! |---|---|
//! | `FORMAT` | The format's number. Locked by whoever is starting, joining or leaving the server. |
//! | `.gitignore` | `*` |
//! | `data/` | The cluster. It gets this name only once it is complete. |
//! | `data.new/` | A cluster that `initdb` has not finished. |
//! | `server.log` | The latest server's log. Locked for as long as any process of that server lives. |

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use super::postgres::{Binaries, Cluster, Durability, Log};

const MARKER: &str = "FORMAT";
const FORMAT: &str = "pgwright local database, format 1\n";

#[derive(Debug)]
pub(super) struct Folder {
    path: PathBuf,
    marker: File,
}

/// While this lives, nobody else starts, joins or leaves the folder's server.
pub(super) struct Turn(File);

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl Folder {
    /// Opens the folder, or makes it, and waits for its turn.
    pub fn open(path: &Path) -> io::Result<(Self, Turn)> {
        let path = std::path::absolute(path)?;
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent)?;
        }
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&path)?;
        // The marker is the first entry made, so a racing first start never looks like a stranger's
        // files.
        if fs::read_dir(&path)?.next().is_some() && !path.join(MARKER).exists() {
            return Err(io::Error::other(
                "the folder holds other files and no FORMAT marker. Move them away, or delete the \
                 folder",
            ));
        }
        let marker = private_file().open(path.join(MARKER))?;
        let mut folder = Self { path, marker };
        let turn = folder.turn()?;
        folder.check_format()?;
        Ok((folder, turn))
    }

    pub fn turn(&self) -> io::Result<Turn> {
        let marker = self.marker.try_clone()?;
        marker.lock()?;
        Ok(Turn(marker))
    }

    pub fn data(&self) -> PathBuf {
        self.path.join("data")
    }

    /// Opens the log anew. Each handle has a lock of its own.
    pub fn log(&self) -> io::Result<File> {
        private_file().open(self.path.join("server.log"))
    }

    /// The folder's cluster, made first if there is none.
    pub fn cluster(&self, log: &Log) -> io::Result<Cluster> {
        let data = self.data();
        if !data.exists() {
            let unfinished = self.path.join("data.new");
            if unfinished.exists() {
                fs::remove_dir_all(&unfinished)?;
            }
            Cluster::create(Binaries::find(None)?, &unfinished, Durability::Durable, log)?;
            fs::rename(&unfinished, &data)?;
            File::open(&self.path)?.sync_all()?;
        }
        Cluster::open(&data)
    }

    fn check_format(&mut self) -> io::Result<()> {
        let mut found = Vec::new();
        self.marker.read_to_end(&mut found)?;
        if found.is_empty() {
            fs::write(self.path.join(".gitignore"), "*\n")?;
            self.marker.write_all(FORMAT.as_bytes())?;
            self.marker.sync_all()?;
        } else if found != FORMAT.as_bytes() {
            return Err(io::Error::other(format!(
                "its FORMAT is {:?}, and this release reads {:?}. Upgrade pgwright, or delete \
                 the folder to start empty",
                String::from_utf8_lossy(&found).trim(),
                FORMAT.trim(),
            )));
        }
        Ok(())
    }
}

fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    // Links are not followed, because root may be opening a folder that someone else can write to.
    options
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .custom_flags(OFlags::NOFOLLOW.bits() as i32);
    options
}
