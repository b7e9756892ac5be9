//! Proves two files alike: the same sections, and bodies that the checker accepts.

use super::new_body::{failure_at_start, validate};
use super::read::{Code, Layout, Part, Section};
use crate::common::{Error, ErrorKind, pool};
use crate::function::Compactor;
use crate::metadata;
use std::ops::Range;
use wasm_encoder::SectionId;
use wasm_regcompact_prove::Prover;

/// What [`prove`] established.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Proof {
    /// Functions whose bodies differ, and behave alike.
    pub proved: usize,
    /// Functions whose bodies are the same bytes.
    pub identical: usize,
    /// The work that it took.
    pub steps: u64,
}

/// Proves that two modules, or two components, behave alike. It runs in the current rayon pool.
///
/// Both must be valid, though `original` may have more locals than engines accept. Custom sections are
/// ignored, and every other section but the code must be the same bytes in both.
///
/// # Errors
///
/// [`ErrorKind::Different`] if such a section differs, and [`ErrorKind::Unproved`] for the first
/// function that cannot be proved, each with an offset in both files. The checker knows the rewrites
/// of this crate, so it can fail on two bodies that do behave alike.
pub fn prove(original: &[u8], rewritten: &[u8]) -> Result<Proof, Error> {
    let (old_layout, old_code) = read(original)?;
    let (new_layout, new_code) = read(rewritten).map_err(Error::of_rewritten)?;
    compare_outlines(original, &outline(&old_layout), rewritten, &outline(&new_layout))?;
    let names: Vec<_> = (old_code.iter().zip(&old_layout.modules))
        .map(|(code, layout)| code.names(&metadata::function_names(&layout.custom_sections())))
        .collect();

    let prove_one = |(compactor, prover): &mut (Compactor, Prover), (module, position): (usize, usize)| {
        let old = old_code[module].body(original, position, names[module][position]);
        let new = new_code[module].body(rewritten, position, old.name);
        old.check_size()?;
        new.check_size().map_err(Error::of_rewritten)?;
        validate(compactor, old)?;
        if old.function.body == new.function.body {
            return Ok(None);
        }
        let proof = pool::guarded(prover, |prover| prover.prove(old.obligation(new.function.body)));
        proof.map_err(failure_at_start).flatten().map(Some).map_err(|failure| {
            let error = old.error(ErrorKind::Unproved, failure.original_offset, failure.reason);
            error.at_rewritten(new.offset + failure.rewritten_offset as usize)
        })
    };
    let bodies = old_code
        .iter()
        .enumerate()
        .flat_map(|(module, code)| (0..code.bodies.len()).map(move |position| (module, position)));
    let steps = pool::largest_first(
        bodies,
        |&(module, position)| old_code[module].bodies[position].len(),
        prove_one,
    )?;
    let proved = steps.iter().flatten().count();
    Ok(Proof { proved, identical: steps.len() - proved, steps: steps.iter().flatten().sum() })
}

fn read(wasm: &[u8]) -> Result<(Layout<'_>, Vec<Code<'_>>), Error> {
    let layout = Layout::read(wasm)?;
    let code = Code::read_all(wasm, &layout)?;
    Ok((layout, code))
}

/// Something that both files must have at the same place in their order.
struct OutlineItem {
    what: &'static str,
    /// The id, if it is a section.
    id: Option<u8>,
    start: usize,
    /// The bytes that must be the same.
    contents: Range<usize>,
}

/// Lists all that gives a file's bodies their meaning.
fn outline(layout: &Layout<'_>) -> Vec<OutlineItem> {
    let mark = |what, start| OutlineItem { what, id: None, start, contents: 0..0 };
    let section_mark = |what, section: &Section<'_>| {
        let Section { id, start, contents, custom } = section;
        custom.is_none().then(|| OutlineItem {
            what,
            id: Some(*id),
            start: *start,
            contents: contents.clone(),
        })
    };
    let mut items = Vec::new();
    let mut modules = layout.modules.iter();
    let mut position = 0;
    for part in layout.parts() {
        match part {
            Part::Open(start) => items.push(mark("a component", *start)),
            Part::Close => items.push(mark("the end of a component", position)),
            Part::Section(section) => {
                position = section.contents.end;
                items.extend(section_mark("a section of a component", section));
            }
            Part::Module => {
                let Some(module) = modules.next() else { continue };
                position = module.range.end;
                items.push(mark("a core module", module.range.start));
                // Validation ties the number of bodies to the function section, which is compared.
                let sections = module.sections.iter().filter(|section| section.id != SectionId::Code as u8);
                items.extend(sections.filter_map(|section| section_mark(describe(section.id), section)));
                items.push(mark("the end of a module", position));
            }
        }
    }
    items
}

fn describe(section_id: u8) -> &'static str {
    match section_id {
        1 => "the type section",
        2 => "the import section",
        3 => "the function section",
        4 => "the table section",
        5 => "the memory section",
        6 => "the global section",
        7 => "the export section",
        8 => "the start section",
        9 => "the element section",
        11 => "the data section",
        12 => "the data count section",
        13 => "the tag section",
        _ => "a section",
    }
}

/// Every outline ends by closing what its first item opened, so neither can be a prefix of the other.
fn compare_outlines(
    original: &[u8],
    old: &[OutlineItem],
    rewritten: &[u8],
    new: &[OutlineItem],
) -> Result<(), Error> {
    for (old, new) in old.iter().zip(new) {
        if old.what != new.what || old.id != new.id {
            let message = format!("the original has {} where the rewritten file has {}", old.what, new.what);
            return Err(Error::new(ErrorKind::Different, message).at(old.start).at_rewritten(new.start));
        }
        let (old_bytes, new_bytes) = (&original[old.contents.clone()], &rewritten[new.contents.clone()]);
        if old_bytes != new_bytes {
            let common = old_bytes.iter().zip(new_bytes).take_while(|(old, new)| old == new).count();
            let error = Error::new(ErrorKind::Different, format!("{} differs", old.what));
            return Err(error.at(old.contents.start + common).at_rewritten(new.contents.start + common));
        }
    }
    Ok(())
}
