//! What a module's section headers say about the other files of its build.

use crate::failure::Failure;
use crate::files::compression::plain_path;
use crate::files::copies;
use crate::files::input::{self, Input};
use crate::files::lock::Stamp;
use crate::files::place::{Place, resolve};
use crate::files::url::Link;
use anyhow::Result;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

pub struct Module {
    pub input: Place,
    pub output: Option<Place>,
    /// Where its side files are looked for: `app.wasm`, for `app.wasm.gz` too. A stream has no path.
    pub path: Option<PathBuf>,
    /// The file's own path, through any symbolic links.
    pub real_path: Option<PathBuf>,
    pub is_replaced: bool,
    /// The error if it is refused, or else its bytes if it cannot be read again.
    pub contents: Option<Result<Input>>,
    /// The bytes of a file, with its version from before they were read.
    pub cached: Option<(Stamp, Vec<u8>)>,
    pub file_bytes: usize,
    pub is_script: bool,
    pub is_component: bool,
    // The rest is empty for a component: no convention ties a file to a module inside one.
    pub code_bytes: usize,
    pub has_dwarf: bool,
    pub build_id: Option<Vec<u8>>,
    pub map_link: Option<Link>,
    pub debug_link: Option<Link>,
    /// The real path of the file that `debug_link` names.
    pub debug_target: Option<PathBuf>,
    /// A hash of all sections but the custom ones, if it is replaced and has no build id.
    pub program_hash: Option<u64>,
}

impl Module {
    fn unread(input: Place, output: Option<Place>) -> Self {
        // Standard input may be open on the very file that is written.
        let source = resolve(input.path().unwrap_or(Path::new("/dev/stdin")));
        // So may a compressed copy of it be.
        let is_source = |file: &Path| resolve(file) == source;
        let replaced = output.as_ref().and_then(Place::file);
        let replaced =
            replaced.filter(|output| is_source(output) || copies::paths(output).any(|copy| is_source(&copy)));
        let path = input.file().or(replaced).map(plain_path);
        Self {
            real_path: path.is_some().then_some(source),
            is_replaced: replaced.is_some(),
            path,
            input,
            output,
            contents: None,
            cached: None,
            file_bytes: 0,
            is_script: false,
            is_component: false,
            code_bytes: 0,
            has_dwarf: false,
            build_id: None,
            map_link: None,
            debug_link: None,
            debug_target: None,
            program_hash: None,
        }
    }

    pub fn refused(input: Place, error: anyhow::Error) -> Self {
        Self { contents: Some(Err(error)), ..Self::unread(input, None) }
    }

    /// Keeps no bytes of a file, so that a folder of modules is never in memory at once.
    pub fn read(input: Place, output: Option<Place>) -> Self {
        Self { cached: None, ..Self::read_and_cache(input, output) }
    }

    /// Keeps them, which spares the only input of a run a second reading.
    pub fn read_and_cache(input: Place, output: Option<Place>) -> Self {
        let stamp = input.file().map(Stamp::of);
        let mut module = Self::unread(input, output);
        module.contents = match input::read_wasm(&module.input) {
            Ok(contents) if contents.was_text && module.is_replaced => {
                let failure = Failure::new(format!(
                    "{}: this is text, and would be replaced by a binary",
                    module.name()
                ));
                Some(Err(failure.with_help("write the result elsewhere, with -o or --out-dir").into()))
            }
            Ok(contents) => {
                module.detect_piped_output(&contents.wasm);
                module.read_sections(&contents.wasm);
                if contents.was_text || module.input.stream().is_some() {
                    Some(Ok(contents))
                } else {
                    module.cached = stamp.map(|stamp| (stamp, contents.wasm));
                    None
                }
            }
            Err(error) => Some(Err(error)),
        };
        module
    }

    /// A script stands for the modules in it, and its own source map is its only side file.
    pub fn of_script(input: Place, output: Option<Place>, stamp: Stamp, script: Vec<u8>) -> Self {
        let module = Self::unread(input, output);
        let url = wasm_regcompact::site::script_map_url(&script);
        let map_link = url.map(|url| Link::new(url.to_owned(), module.path.as_deref()));
        Self { is_script: true, map_link, cached: Some((stamp, script)), ..module }
    }

    /// `cat app.wasm | wasm-regcompact - -o app.wasm` replaces its input, which only the bytes show.
    fn detect_piped_output(&mut self, wasm: &[u8]) {
        let output = self.output.as_ref().and_then(Place::file).filter(|_| self.path.is_none());
        if let Some(output) = output.filter(|output| std::fs::read(output).is_ok_and(|old| old == wasm)) {
            (self.path, self.real_path) = (Some(output.to_owned()), Some(resolve(output)));
            self.is_replaced = true;
        }
    }

    fn read_sections(&mut self, wasm: &[u8]) {
        self.file_bytes = wasm.len();
        self.is_component = wasmparser::Parser::is_component(wasm);
        // A fault in the module is reported when it is compacted.
        let core = wasm_regcompact::core_modules(wasm).unwrap_or_default().pop();
        let Some(core) = core.filter(|_| !self.is_component) else { return };
        let link = |url| Link::new(url, self.path.as_deref());
        self.map_link = core.source_map_url.map(link);
        self.debug_link = core.external_debug_info_url.map(link);
        self.debug_target = self.debug_link.as_ref().and_then(|link| link.target.as_deref()).map(resolve);
        self.build_id = core.build_id.filter(|id| !id.is_empty());
        (self.code_bytes, self.has_dwarf) = (core.code.len(), core.has_dwarf);
        self.program_hash = (self.is_replaced && self.build_id.is_none()).then(|| hash_program(wasm));
    }

    pub fn name(&self) -> String {
        self.input.input_name()
    }

    /// Whether the two have one build id, and code of one size unless one of them holds only DWARF.
    pub fn is_same_build(&self, other: &Self) -> bool {
        let sizes = [self.code_bytes, other.code_bytes];
        self.build_id.is_some()
            && self.build_id == other.build_id
            && (sizes[0] == sizes[1] || sizes.contains(&0))
    }

    /// Whether `other` holds the DWARF of this module. Nothing in a debug file marks it as one.
    pub fn has_debug_file(&self, other: &Self) -> bool {
        if !other.has_dwarf || other.real_path == self.real_path {
            return false;
        }
        match &self.debug_link {
            Some(_) if self.debug_target.is_some() => self.debug_target == other.real_path,
            // The link leads to a server, so the file is known by its code or by its name.
            Some(link) => {
                let name = other.path.as_deref().and_then(Path::file_name).and_then(|name| name.to_str());
                self.is_same_build(other)
                    || other.code_bytes == self.code_bytes
                    || other.code_bytes == 0 && link.file_name().as_deref() == name
            }
            None => {
                let is_same_program = self.program_hash.is_some() && self.program_hash == other.program_hash;
                (self.is_same_build(other) || is_same_program)
                    && (!self.has_dwarf || other.code_bytes == 0)
                    && self.code_bytes > 0
            }
        }
    }
}

fn hash_program(wasm: &[u8]) -> u64 {
    const CUSTOM: u8 = 0;
    let mut hasher = DefaultHasher::new();
    let payloads = wasmparser::Parser::new(0).parse_all(wasm).map_while(Result::ok);
    for (id, range) in payloads.filter_map(|payload| payload.as_section()).filter(|&(id, _)| id != CUSTOM) {
        (id, wasm.get(range.start as usize..range.end as usize)).hash(&mut hasher);
    }
    hasher.finish()
}
