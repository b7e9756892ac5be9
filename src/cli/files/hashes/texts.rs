//! Finds and reads the text files that may hold the hashes of a run's outputs.

use crate::args::CompactArgs;
use crate::files::compression::{self, Compression};
use crate::files::input::{self, SNIFFED_BYTES};
use crate::files::lock::Stamp;
use crate::files::place::{Place, folder_of, has_extension, locations, resolve, simplify};
use crate::files::walk;
use crate::terminal;
use crate::terminal::text::count;
use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// No more text than this is read. The smallest files come first, as pages and manifests are among them.
const MOST_TEXT_BYTES: u64 = 256 << 20;

/// The files around a run's outputs.
#[derive(Default)]
pub struct Site {
    /// Every file with its size, by rising size.
    pub files: Vec<(u64, PathBuf)>,
    /// The text files that have a word as long as a hash.
    pub texts: Vec<Text>,
}

pub struct Text {
    pub path: PathBuf,
    pub stamp: Stamp,
    /// Its bytes, unless it is in UTF-16, as Windows PowerShell writes.
    pub utf_8: Vec<u8>,
    encoding: &'static Encoding,
}

impl Site {
    /// Searches the tree of each folder that is an input, the folder of each of `replaced`, and the folder
    /// above each of those.
    pub fn around(args: &CompactArgs, replaced: &[&Path]) -> Self {
        let mut site = Self::default();
        if replaced.is_empty() {
            return site;
        }
        let sized = |path: PathBuf| Some((path.metadata().ok().filter(|file| file.is_file())?.len(), path));
        site.files = paths_around(args, replaced).into_iter().filter_map(sized).collect();
        site.files.sort();

        let (mut budget, mut unread) = (MOST_TEXT_BYTES, Vec::new());
        for (size, path) in site.files.iter().filter(|(_, path)| compression::original_of(path).is_none()) {
            match Text::read(path, *size, &mut budget) {
                Ok(text) => site.texts.extend(text),
                Err(error) if error.kind() == io::ErrorKind::FileTooLarge => unread.push(path),
                // What cannot be read here cannot be served from here either.
                Err(_) => {}
            }
        }
        if let Some(first) = unread.first() {
            terminal::warn(format_args!(
                "only {} MiB of text is searched for hashes, which leaves out {}, from {}",
                MOST_TEXT_BYTES >> 20,
                count(unread.len() as u64, "large file"),
                first.display()
            ));
        }
        site
    }
}

/// One path for each entry of the folders that are searched.
fn paths_around(args: &CompactArgs, replaced: &[&Path]) -> Vec<PathBuf> {
    let roots = args.inputs.iter().filter_map(Place::path).filter(|input| input.is_dir());
    let roots: BTreeSet<_> = roots.map(|input| args.out_dir.as_deref().unwrap_or(input)).collect();
    let in_tree = |root: &&Path| {
        let entries = walk::entries_under(root, Some(&resolve(&root.join(".git")))).unwrap_or_default();
        entries.into_iter().map(|entry| root.join(entry)).collect::<Vec<_>>()
    };
    let files = replaced.iter().flat_map(|file| locations(file));
    let near: BTreeSet<_> =
        files.map(|file| folder_of(&file).to_owned()).chain(roots.iter().map(PathBuf::from)).collect();
    let near: BTreeSet<_> = near.into_iter().flat_map(|folder| [above(&folder), folder]).collect();

    let mut seen = BTreeSet::new();
    let paths = roots.iter().flat_map(in_tree).chain(near.iter().flat_map(|folder| walk::entries_in(folder)));
    let is_new = |path: &PathBuf| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()));
    paths.filter(is_new).map(|path| path.strip_prefix(".").map(Path::to_owned).unwrap_or(path)).collect()
}

/// The folder above, as a URL sees it.
fn above(folder: &Path) -> PathBuf {
    Path::new(".").join(simplify(&folder.join("..")))
}

impl Text {
    /// `None` if the file is binary or can hold no hash. What is read of a text is taken from `budget`.
    fn read(path: &Path, size: u64, budget: &mut u64) -> io::Result<Option<Self>> {
        let (stamp, file) = (Stamp::of(path), File::open(path)?);
        let mut source: Box<dyn Read> = match Compression::of(path) {
            Some(format) => format.decoder(file)?,
            None => Box::new(file),
        };
        let mut bytes = Vec::new();
        source.by_ref().take(SNIFFED_BYTES).read_to_end(&mut bytes)?;
        let encoding = Encoding::for_bom(&bytes).map_or(UTF_8, |(encoding, _)| encoding);
        if encoding == UTF_8 && bytes.contains(&0) && !input::is_script(path) {
            return Ok(None);
        }
        if size > *budget {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        source.take(*budget).read_to_end(&mut bytes)?;
        let left = budget.checked_sub(bytes.len() as u64);
        *budget = left.unwrap_or(0);
        left.ok_or(io::ErrorKind::FileTooLarge)?;

        if encoding != UTF_8 {
            bytes = encoding.decode_without_bom_handling(&bytes).0.into_owned().into_bytes();
        }
        let may_hold_hash = wasm_regcompact::site::may_hold_hash(&bytes);
        Ok(may_hold_hash.then(|| Self { path: path.to_owned(), stamp, utf_8: bytes, encoding }))
    }

    /// A new version of the text in the file's own encoding.
    pub fn encode(&self, utf_8: Vec<u8>) -> Vec<u8> {
        if self.encoding == UTF_8 {
            return utf_8;
        }
        let to_bytes = if self.encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        String::from_utf8_lossy(&utf_8).encode_utf16().flat_map(to_bytes).collect()
    }

    /// Whether it is data that may state the sizes of files, as the endpoints of ASP.NET Core and a wheel's
    /// `RECORD` do. In a page or a script, the same number may mean anything.
    pub fn is_manifest(&self) -> bool {
        let path = compression::plain_path(&self.path);
        has_extension(&path, "json") || path.ends_with("RECORD")
    }
}
