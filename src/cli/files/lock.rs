//! Keeps two runs at once from mixing their files.
//!
//! A run locks the folders of a build while it reads the build, and again while it renames the new files
//! into place. In between it holds no lock, so that parallel jobs of one `make` do not wait for each other.
//! A [`Stamp`] shows whether an input changed in that time.

use super::place::{folder_of, resolve};
use anyhow::{Result, bail, ensure};
use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

const LONGEST_WAIT: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_millis(5);
/// Each lock takes a descriptor, and a process may have as few as 256.
const MOST_LOCKS: usize = 200;

#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Replace,
}

/// Locks the folder of each file until the result is dropped. A folder that cannot be locked, as on some
/// network file systems, is left out.
pub fn lock_folders<'a>(files: impl Iterator<Item = &'a Path>, access: Access) -> Result<Vec<File>> {
    // Every run locks in the same order, so two cannot wait for each other.
    let folders: BTreeSet<_> = files.map(|file| folder_of(&resolve(file)).to_owned()).collect();
    let (mut locks, start) = (Vec::new(), Instant::now());
    for folder in folders.iter().take(MOST_LOCKS) {
        let Ok(handle) = File::open(folder) else { continue };
        while let Err(TryLockError::WouldBlock) = match access {
            Access::Read => handle.try_lock_shared(),
            Access::Replace => handle.try_lock(),
        } {
            if start.elapsed() > LONGEST_WAIT {
                bail!("another process has held the lock on {} for {LONGEST_WAIT:?}", folder.display());
            }
            std::thread::sleep(RETRY);
        }
        locks.push(handle);
    }
    Ok(locks)
}

/// The version of a file that was read.
#[derive(Clone)]
pub struct Stamp {
    path: PathBuf,
    version: Option<(u64, Option<SystemTime>, u64)>,
}

impl Stamp {
    pub fn of(path: &Path) -> Self {
        let version = path.metadata().ok().map(|file| {
            #[cfg(unix)]
            let inode = std::os::unix::fs::MetadataExt::ino(&file);
            #[cfg(not(unix))]
            let inode = 0;
            (file.len(), file.modified().ok(), inode)
        });
        Self { path: path.to_owned(), version }
    }

    pub fn check_unchanged(&self) -> Result<()> {
        let name = self.path.display();
        ensure!(
            Self::of(&self.path).version == self.version,
            "{name}: another process changed it during this run"
        );
        Ok(())
    }
}
