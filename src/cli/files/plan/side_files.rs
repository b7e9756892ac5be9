//! The files that describe a module's code from outside it: a source map, and external DWARF.

use super::Job;
use super::module::Module;
use crate::args::SectionArgs;
use crate::failure::Failure;
use crate::files::compression::plain_path;
use crate::files::input::{self, may_be_source_map};
use crate::files::place::{Place, beside, folder_of, is_within, resolve};
use crate::files::url::{Link, is_in_folder_of, url_between};
use crate::terminal::text::shorten;
use anyhow::Result;
use std::path::{Path, PathBuf};

pub struct SideFile {
    /// `None` for a map that is inside its link.
    pub input: Option<Place>,
    pub output: Option<Place>,
    /// The new link. `None` leaves the module's link as it is, and adds none.
    pub url: Option<String>,
}

impl SideFile {
    /// Its path, if its new version replaces it.
    pub fn replaced_file(&self) -> Option<&Path> {
        let (old, new) = (self.input.as_ref()?.file()?, self.output.as_ref()?.file()?);
        (resolve(old) == resolve(new)).then_some(old)
    }
}

/// One kind of side file of one module, with the flags for that kind.
struct Request<'a> {
    module: &'a Module,
    link: Option<&'a Link>,
    /// As the flags spell it.
    kind: &'static str,
    /// What is added to the module's name to name a new file.
    extension: &'static str,
    input: Option<&'a PathBuf>,
    output: Option<&'a Place>,
    url: Option<&'a String>,
}

/// Adds a job's side files. `debug_input` is the input of the run that holds the module's DWARF.
pub fn add(job: &mut Job, module: &Module, debug_input: Option<&Module>, args: &SectionArgs) -> Result<()> {
    if args.strip_debug {
        return Ok(());
    }
    let map = Request {
        module,
        link: module.map_link.as_ref(),
        kind: "source-map",
        extension: "map",
        input: args.input_source_map.as_ref(),
        output: args.output_source_map.as_ref(),
        url: args.output_source_map_url.as_ref(),
    };
    add_source_map(job, &map)?;

    let debug = Request {
        module,
        link: module.debug_link.as_ref(),
        kind: "debug-file",
        extension: "debug.wasm",
        input: args.input_debug_file.as_ref(),
        output: args.output_debug_file.as_ref().or(debug_input.and_then(|input| input.output.as_ref())),
        url: args.output_debug_file_url.as_ref(),
    };
    let old = debug
        .input
        .cloned()
        .or(debug_input.and_then(|input| input.input.file().map(Path::to_owned)))
        .or(debug.followed());
    job.debug_file = debug.plan(old.as_deref())?;
    job.unfollowed_debug_file = debug.why_unfollowed(old.is_some());
    Ok(())
}

fn add_source_map(job: &mut Job, request: &Request<'_>) -> Result<()> {
    let module = request.module;
    let old = if request.input.is_none() && request.link.is_some_and(Link::is_inline) {
        if request.output.is_none() && request.url.is_some() {
            return Err(request
                .refuse("its source map is inside its link", "name a file for it with --output-source-map"));
        }
        let url = request.output.map(|new| request.new_url(None, new)).transpose()?.flatten();
        job.source_map = Some(SideFile { input: None, output: request.output.cloned(), url });
        // Its sources resolve against the module's own URL.
        module.path.clone()
    } else {
        let old = match request.input.cloned().or(request.followed()) {
            None => map_beside(job, request)?,
            found => found,
        };
        job.source_map = request.plan(old.as_deref())?;
        job.unfollowed_map = job.unfollowed_map.take().or(request.why_unfollowed(old.is_some()));
        old
    };

    let new = job.source_map.as_ref().and_then(|map| map.output.as_ref().or(module.output.as_ref())?.file());
    let folders = old.as_deref().zip(new).map(|(old, new)| (folder_of(old), folder_of(new)));
    job.source_map_base =
        folders.filter(|(old, new)| resolve(old) != resolve(new)).map(|(old, new)| url_between(new, old));
    Ok(())
}

/// `MODULE.map`, which stands in where no link leads to a file.
fn map_beside(job: &mut Job, request: &Request<'_>) -> Result<Option<PathBuf>> {
    let module = request.module;
    let Some(path) = module.path.as_deref().filter(|_| request.link.is_none_or(|link| link.target.is_none()))
    else {
        return Ok(None);
    };
    let Some(map) = beside(path, "map").find(|map| may_be_source_map(map)) else { return Ok(None) };
    if !is_in_folder_of(path, &map) {
        let cause = format!("{} is a symbolic link out of the module's folder", map.display());
        return if module.is_replaced {
            Err(request.refuse(&cause, "name it with --input-source-map"))
        } else {
            Ok(None)
        };
    }
    if request.output.is_some() || request.url.is_some() || module.is_replaced {
        return Ok(Some(map));
    }
    // A map that no link leads to may be private, so it stays in its folder.
    let Some(output) = module.output.as_ref().and_then(Place::file).filter(|_| !module.is_component) else {
        return Ok(request.link.map(|_| map));
    };
    if resolve(folder_of(output)) == resolve(folder_of(&map)) {
        return Ok(Some(map));
    }
    if request.link.is_some() {
        job.unfollowed_map = Some(format!(
            "{} is not copied, as the link does not lead to it; --output-source-map writes a new one",
            map.display()
        ));
        return Ok(None);
    }
    job.notes.push(format!(
        "{} is not copied, as the module does not link to it; --output-source-map writes a new one",
        map.display()
    ));
    Ok(None)
}

impl Request<'_> {
    fn refuse(&self, cause: &str, help: &str) -> anyhow::Error {
        Failure::new(format!("{}: {cause}", self.module.name())).with_help(help).into()
    }

    /// The file that the link names, if it lies in the module's folder.
    fn followed(&self) -> Option<PathBuf> {
        let module = self.module.path.as_deref()?;
        self.link?.target.clone().filter(|target| is_in_folder_of(module, target))
    }

    /// Why the module's link has no file to go with it, for a message about that.
    fn why_unfollowed(&self, found: bool) -> Option<String> {
        let (link, kind) = (self.link?, self.kind);
        if found {
            return Some(format!("the module goes to a stream, so give --output-{kind} FILE"));
        }
        let why = match &link.target {
            _ if self.module.path.is_none() => "is not followed from a stream",
            Some(_) => "leads out of the module's folder",
            None if link.is_absolute() => "is never fetched",
            None => "leads to no file",
        };
        let url = shorten(&link.url, 200);
        Some(format!("the link `{url}` {why}; name the file with --input-{kind}"))
    }

    /// Decides where the file `old` goes. It is left out if the module goes to a stream and it has nowhere.
    fn plan(&self, old: Option<&Path>) -> Result<Option<SideFile>> {
        let Some(old) = old else {
            if self.output.is_none() && self.url.is_none() {
                return Ok(None);
            }
            let cause =
                format!("no {} lies beside it, and no link leads to one", self.kind.replace('-', " "));
            return Err(self.refuse(&cause, &format!("name one with --input-{}", self.kind)));
        };
        let input = Some(Place::File(old.to_owned()));
        let Some(module_output) = &self.module.output else {
            return Ok(Some(SideFile { input, output: None, url: None }));
        };
        let new = match (self.output, module_output.file()) {
            (Some(named), _) => named.clone(),
            (None, Some(_)) if self.module.is_replaced => Place::File(old.to_owned()),
            (None, Some(output)) => Place::File(self.default_output(old, &plain_path(output))?),
            (None, None) => return Ok(None),
        };
        Ok(Some(SideFile { input, url: self.new_url(Some(old), &new)?, output: Some(new) }))
    }

    /// A module that keeps its name keeps its link too. Otherwise the file is named after the output.
    fn default_output(&self, old: &Path, output: &Path) -> Result<PathBuf> {
        let keeps_name = self.module.path.as_deref().and_then(Path::file_name) == output.file_name();
        let link =
            self.link.filter(|link| keeps_name && link.leads_down() && link.target.as_deref() == Some(old));
        let linked = link.and_then(|link| link.path_from(output));
        let new = linked.clone().unwrap_or_else(|| output.with_added_extension(self.extension));

        // Nobody named this file, so it must not be an unrelated one.
        let cause = if resolve(&new) == resolve(old) {
            "which the input still needs"
        } else if linked.is_some() && !is_within(&new, folder_of(output)) {
            "which a symbolic link puts outside the output's folder"
        } else if new.exists() && !self.is_same_kind(&new) {
            "which is another kind of file"
        } else {
            return Ok(new);
        };
        let cause = format!("its new {} would be {}, {cause}", self.kind.replace('-', " "), new.display());
        Err(self.refuse(&cause, &format!("choose the file with --output-{}", self.kind)))
    }

    fn is_same_kind(&self, file: &Path) -> bool {
        let Some(Ok(bytes)) = file.is_file().then(|| input::read(&Place::File(file.to_owned()))) else {
            return false;
        };
        // An empty file has nothing to lose.
        if self.extension == "map" || bytes.is_empty() {
            return bytes.is_empty() || memchr::memmem::find(&bytes, b"\"mappings\"").is_some();
        }
        wasm_regcompact::core_modules(&bytes)
            .is_ok_and(|modules| modules.iter().any(|module| module.has_dwarf))
    }

    /// The link that leads from the new module to `new`, unless the old link stays or there is none.
    fn new_url(&self, old: Option<&Path>, new: &Place) -> Result<Option<String>> {
        let (None, Some(link), Some(new)) = (self.url, self.link, new.file()) else {
            return Ok(self.url.cloned());
        };
        let module = self.module.output.as_ref().and_then(Place::file);
        let leads_to_new = |path: PathBuf| resolve(&path) == resolve(new);
        let stays_in_place = self.module.is_replaced && old.map(Path::to_owned).is_some_and(leads_to_new);
        let stays = match &link.target {
            _ if link.is_inline() => false,
            _ if module.and_then(|module| link.path_from(module)).is_some_and(leads_to_new) => true,
            Some(target) => stays_in_place && leads_to_new(target.clone()),
            // Such a link is for the server's layout, which is unknown here.
            None => link.is_absolute() || stays_in_place && self.input.is_some(),
        };
        if stays {
            return Ok(None);
        }
        let url = url_between(folder_of(module.unwrap_or(new)), new);
        if !url.starts_with("../") && !url.starts_with("file:") {
            return Ok(Some(url));
        }
        // A link that leaves the module's folder would name the folders of this machine.
        let namesake = module.zip(new.file_name()).map(|(module, name)| module.with_file_name(name));
        if let Some(other) = namesake.filter(|other| other.exists() && !leads_to_new(other.clone())) {
            let cause = format!("a link by file name to {} would lead to {}", new.display(), other.display());
            return Err(self.refuse(&cause, &format!("give the link with --output-{}-url", self.kind)));
        }
        Ok(Some(url_between(folder_of(new), new)))
    }
}
