//! The owner and the mode of a new file.

use std::fs::{self, File};
use std::io;
use std::path::Path;

/// Makes the file `path`, which will replace `destination` and so takes its owner and mode. Nobody may read
/// it who may not read `readers`.
#[cfg(unix)]
pub fn create(path: &Path, destination: &Path, readers: Option<&Path>) -> io::Result<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
    const GROUP: u32 = 0o070;
    const OTHERS: u32 = 0o007;

    let (old, limit) = (destination.metadata().ok(), readers.and_then(|file| file.metadata().ok()));
    // A class of users that may not read loses all its rights. The owner has read the source already.
    let denied = [GROUP, OTHERS]
        .into_iter()
        .filter(|class| limit.as_ref().is_some_and(|limit| limit.mode() & class & 0o444 == 0));
    let mut allowed = !denied.sum::<u32>();
    let mode = old.as_ref().map_or(0o666, MetadataExt::mode);
    let file = File::options().write(true).create_new(true).mode(mode & allowed).open(path)?;

    if let Some(old) = &old {
        // Only root may give a file away; for anyone else the new file is rightly their own.
        _ = fchown(&file, None, Some(old.gid()));
        _ = fchown(&file, Some(old.uid()), None);
    }
    let own = file.metadata()?;
    // What only one group may read does not pass to another.
    if limit.is_some_and(|limit| allowed & OTHERS == 0 && own.gid() != limit.gid()) {
        allowed &= !GROUP;
    }
    let mode = old.map_or(own.mode(), |old| old.mode()) & allowed;
    if mode != own.mode() {
        file.set_permissions(fs::Permissions::from_mode(mode))?;
    }
    Ok(file)
}

/// On Windows a file takes its access rights from its folder, and only its attributes from `destination`.
#[cfg(not(unix))]
pub fn create(path: &Path, destination: &Path, _: Option<&Path>) -> io::Result<File> {
    let file = File::create_new(path)?;
    if let Ok(old) = destination.metadata() {
        file.set_permissions(old.permissions())?;
    }
    Ok(file)
}

/// Renames over a file, even a read-only one, which Windows refuses to replace.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let old = cfg!(windows).then(|| to.metadata().ok()).flatten().map(|old| old.permissions());
    let Some(read_only) = old.filter(fs::Permissions::readonly) else { return fs::rename(from, to) };
    let mut writable = read_only.clone();
    #[expect(clippy::permissions_set_readonly_false, reason = "on Windows it clears one attribute")]
    writable.set_readonly(false);
    fs::set_permissions(to, writable)?;
    let renamed = fs::rename(from, to);
    // The rename is what counts: it must be undone if a later one fails.
    _ = fs::set_permissions(to, read_only);
    renamed
}
