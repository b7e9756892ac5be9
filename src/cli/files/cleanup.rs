//! Removes temporary files and unused new folders when a signal ends the run.
//!
//! A thread waits for the signals, and takes the lock of [`Leftovers`] before it acts. So a signal takes
//! effect at once during long work or a blocked write, but never in the middle of a series of renames.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

static LEFTOVERS: Mutex<Leftovers> =
    Mutex::new(Leftovers { files: Vec::new(), folders: Vec::new(), watching: false });

/// All that the run has made on the way to its output. Some of it may be gone already.
pub struct Leftovers {
    files: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    watching: bool,
}

fn lock() -> MutexGuard<'static, Leftovers> {
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// No signal ends the run until the guard is dropped.
pub fn defer_signals() -> io::Result<MutexGuard<'static, Leftovers>> {
    let mut leftovers = lock();
    if !leftovers.watching {
        #[cfg(unix)]
        watch_signals()?;
        leftovers.watching = true;
    }
    Ok(leftovers)
}

/// Removes each folder that the run made, unless a file was written into it.
pub fn remove_unused_folders() {
    lock().remove_empty_folders();
}

impl Leftovers {
    pub fn add_file(&mut self, temporary: &Path) {
        self.files.push(temporary.to_owned());
    }

    /// Makes a folder, and those above it.
    pub fn make_folder(&mut self, folder: &Path) -> io::Result<()> {
        let missing: Vec<_> =
            folder.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned).collect();
        self.folders.extend(missing.into_iter().rev());
        fs::create_dir_all(folder)
    }

    fn remove_empty_folders(&self) {
        // This fails on a folder that holds a file.
        self.folders.iter().rev().for_each(|folder| _ = fs::remove_dir(folder));
    }
}

#[cfg(unix)]
fn watch_signals() -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};

    // A signal that `nohup` or a shell has set to be ignored stays ignored. Only Linux lists them.
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask =
        status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let is_heeded = |signal: &i32| mask.is_none_or(|mask| mask >> (signal - 1) & 1 == 0);
    let watched = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ].into_iter().filter(is_heeded);

    let mut signals = signal_hook::iterator::Signals::new(watched)?;
    std::thread::Builder::new().spawn(move || {
        // Once SIGXFSZ is caught, the write that passed the file size limit fails like any other.
        for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            let leftovers = lock();
            leftovers.files.iter().for_each(|file| _ = fs::remove_file(file));
            leftovers.remove_empty_folders();
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}
