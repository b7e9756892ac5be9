//! Turns the links in a module into paths, and paths into links. No link is ever fetched.

use super::place::{folder_of, is_within, locations, simplify};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf, Prefix};

/// What must be escaped in one segment of a URL's path.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The URL in a module's `sourceMappingURL` or `external_debug_info` section.
pub struct Link {
    pub url: String,
    /// The existing file that it names.
    pub target: Option<PathBuf>,
}

impl Link {
    /// `module` is the path of the module that has the link, if it has one.
    pub fn new(url: String, module: Option<&Path>) -> Self {
        let mut link = Self { url, target: None };
        link.target = module.and_then(|module| link.targets(module).next());
        link
    }

    /// The existing files that it names. A module that is a symbolic link can have one in each of its folders.
    pub fn targets(&self, module: &Path) -> impl Iterator<Item = PathBuf> {
        locations(module)
            .into_iter()
            .filter_map(|module| self.path_from(&module))
            .filter(|path| path.is_file())
    }

    fn scheme(&self) -> Option<&str> {
        let (scheme, _) = self.url.trim().split_once(':')?;
        scheme
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "+-.".contains(letter))
            .then_some(scheme)
    }

    /// Whether it holds the file itself.
    pub fn is_inline(&self) -> bool {
        self.scheme().is_some_and(|scheme| scheme.eq_ignore_ascii_case("data"))
    }

    /// Whether it means the same wherever the module is.
    pub fn is_absolute(&self) -> bool {
        self.scheme().is_some() || self.url.trim().starts_with(['/', '\\'])
    }

    /// Its path, decoded as a browser does.
    fn decoded_path(&self) -> Option<String> {
        let path = self.url.trim().split(['?', '#']).next().filter(|_| !self.is_inline())?.replace('\\', "/");
        Some(percent_decode_str(&path).decode_utf8().ok()?.into_owned())
    }

    pub fn file_name(&self) -> Option<String> {
        self.decoded_path()?.rsplit('/').next().map(String::from)
    }

    /// Its path, unless it names a host or another scheme than `file:`.
    fn local_path(&self) -> Option<PathBuf> {
        let whole = self.decoded_path()?;
        let path = match self.scheme() {
            Some(scheme) if scheme.eq_ignore_ascii_case("file") => whole.split_once("://")?.1,
            Some(_) => return None,
            None => &whole,
        };
        // On Windows, to look at `//host/share` is to contact that host.
        let has_host = path.starts_with("//") || self.scheme().is_some() && !path.starts_with('/');
        (!has_host && !path.contains('\\')).then(|| simplify(Path::new(path)))
    }

    /// The path that it names in a module at `module`.
    pub fn path_from(&self, module: &Path) -> Option<PathBuf> {
        Some(module.parent()?.join(self.local_path()?))
    }

    /// Whether it is relative, and leads only down from its module's folder.
    pub fn leads_down(&self) -> bool {
        self.local_path()
            .is_some_and(|path| path.components().all(|part| matches!(part, Component::Normal(_))))
    }
}

/// Whether `file` lies in the folder of `module` or below it, symbolic links included.
pub fn is_in_folder_of(module: &Path, file: &Path) -> bool {
    locations(module).iter().any(|module| is_within(file, folder_of(module)))
}

/// The URL of `to` from the folder `from`. As in a browser, symbolic links are not followed. It is relative,
/// unless the two are on different drives of Windows.
pub fn url_between(from: &Path, to: &Path) -> String {
    let [from, to] = [from, to].map(|path| simplify(std::path::absolute(path).as_deref().unwrap_or(path)));
    let [(from_root, from), (to_root, to)] = [&from, &to].map(|path| (root_url(path), segments(path)));
    if !from_root.eq_ignore_ascii_case(&to_root) {
        return format!("{to_root}/{}", to.join("/"));
    }
    let shared = from.iter().zip(&to).take_while(|(left, right)| left == right).count();
    let up = from[shared..].iter().map(|_| "..");
    up.chain(to[shared..].iter().map(String::as_str)).collect::<Vec<_>>().join("/")
}

fn escape(name: &OsStr) -> String {
    percent_encode(name.as_encoded_bytes(), ESCAPED).to_string()
}

/// The URL of the drive or share that holds an absolute path.
fn root_url(path: &Path) -> String {
    let Some(Component::Prefix(prefix)) = path.components().next() else { return "file://".to_owned() };
    match prefix.kind() {
        Prefix::Disk(letter) | Prefix::VerbatimDisk(letter) => format!("file:///{}:", char::from(letter)),
        Prefix::UNC(host, share) | Prefix::VerbatimUNC(host, share) => {
            format!("file://{}/{}", escape(host), escape(share))
        }
        Prefix::Verbatim(device) | Prefix::DeviceNS(device) => format!("file:///{}", escape(device)),
    }
}

fn segments(path: &Path) -> Vec<String> {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    names.map(|name| escape(name.as_os_str())).collect()
}
