//! Gives one name to a file that a file system finds under several, as it ignores letter case.
//!
//! macOS and Windows do that in `canonicalize`. Linux does not, on such mounts as exFAT, SMB and the Windows
//! drives of WSL, and there the numbers of inodes cannot be trusted either. Only a folder's listing tells.

use super::walk;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// For each folder that was listed, its names by their lower-case form.
static LISTINGS: Mutex<BTreeMap<PathBuf, BTreeMap<OsString, Vec<OsString>>>> = Mutex::new(BTreeMap::new());

/// An absolute path that exists, with each name as its folder lists it.
pub fn as_listed(path: PathBuf) -> PathBuf {
    // Where case matters, which is nearly everywhere, this costs one failed look-up.
    let lettered =
        path.ancestors().find(|part| part.file_name().is_some_and(|name| other_case(name) != name));
    if !lettered
        .is_some_and(|part| part.with_file_name(other_case(part.file_name().unwrap_or_default())).exists())
    {
        return path;
    }
    let mut listings = LISTINGS.lock().unwrap_or_else(PoisonError::into_inner);
    path.iter().fold(PathBuf::new(), |folder, name| {
        let listing = listings.entry(folder.clone()).or_insert_with(|| list(&folder));
        let spellings = listing.get(&name.to_ascii_lowercase());
        let listed = spellings.filter(|spellings| spellings.iter().all(|listed| listed != name));
        folder.join(listed.map_or(name, |spellings| &spellings[0]))
    })
}

fn other_case(name: &OsStr) -> OsString {
    Some(name.to_ascii_uppercase()).filter(|upper| upper != name).unwrap_or_else(|| name.to_ascii_lowercase())
}

fn list(folder: &Path) -> BTreeMap<OsString, Vec<OsString>> {
    let mut listing = BTreeMap::<_, Vec<_>>::new();
    for name in walk::entries_in(folder).iter().filter_map(|path| path.file_name()) {
        listing.entry(name.to_ascii_lowercase()).or_default().push(name.to_owned());
    }
    listing
}
