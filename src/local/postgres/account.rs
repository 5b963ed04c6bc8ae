//! The system account that a server runs as. Postgres refuses to run as root.

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::output_of;

#[derive(Clone, Copy, Debug)]
pub enum Account {
    Ours,
    Other { uid: u32, gid: u32 },
}

impl Account {
    /// The account for the data directory `data`. If root owns it, it is given away first.
    pub fn for_data(data: &Path) -> io::Result<Self> {
        if !rustix::process::geteuid().is_root() {
            return Ok(Self::Ours);
        }
        let owner = fs::metadata(data)?;
        if owner.uid() != 0 {
            return Ok(Self::Other {
                uid: owner.uid(),
                gid: owner.gid(),
            });
        }
        // `nobody` comes second because unrelated services may share it.
        let Some(account) = Self::named("postgres").or_else(|| Self::named("nobody")) else {
            return Err(io::Error::other(
                "Postgres cannot run as root, and there is no user named postgres or nobody. \
                 Add one, or run as another user",
            ));
        };
        account.give(data)?;
        Ok(account)
    }

    fn named(name: &str) -> Option<Self> {
        let id = |flag| output_of("id", &[flag, name])?.parse().ok();
        Some(Self::Other {
            uid: id("-u")?,
            gid: id("-g")?,
        })
    }

    /// Makes this account the owner of `path` and all beneath it.
    pub fn give(self, path: &Path) -> io::Result<()> {
        let Self::Other { uid, gid } = self else {
            return Ok(());
        };
        // The contents go first. An interrupted hand-over is then done again, and the new owner
        // cannot swap an entry for a link while we walk.
        if fs::symlink_metadata(path)?.is_dir() {
            for entry in fs::read_dir(path)? {
                self.give(&entry?.path())?;
            }
        }
        lchown(path, Some(uid), Some(gid))
    }

    pub fn run(self, command: &mut Command) {
        if let Self::Other { uid, gid } = self {
            command.uid(uid).gid(gid);
        }
    }
}
