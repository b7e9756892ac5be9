//! Which of 64 registers are taken at each write.
//!
//! Writes are grouped in pages of about the square root of their number, so a long span costs one word
//! for each page that it covers.

use super::bundles::Span;

const MIN_PAGE_SHIFT: u32 = 5;

#[derive(Clone, Copy, Default)]
struct Page {
    /// Taken at some write of the page.
    somewhere: u64,
    /// Taken at all of them; these bits are not repeated in `writes`.
    throughout: u64,
}

#[derive(Default)]
pub(super) struct Occupancy {
    writes: Vec<u64>,
    pages: Vec<Page>,
    page_shift: u32,
}

impl Occupancy {
    pub fn reset(&mut self, writes: usize) {
        self.page_shift = (writes.max(1).ilog2() / 2).max(MIN_PAGE_SHIFT);
        self.writes.clear();
        self.writes.resize(writes, 0);
        self.pages.clear();
        self.pages.resize((writes >> self.page_shift) + 1, Page::default());
    }

    /// Those of `candidates` that are free during all of `spans`.
    #[inline]
    pub fn free(&self, spans: &[Span], mut candidates: u64) -> u64 {
        for &span in spans {
            // Under high pressure this one write mostly settles it, before any page is searched.
            let last = span.end as usize - 1;
            candidates &= !(self.writes[last] | self.pages[last >> self.page_shift].throughout);
            for (page, part) in parts(span, self.page_shift) {
                if candidates == 0 {
                    return 0;
                }
                let page = self.pages[page];
                candidates &= !match part {
                    Some(part) => self.writes[part].iter().fold(page.throughout, |taken, bits| taken | bits),
                    None => page.somewhere,
                };
            }
        }
        candidates
    }

    #[inline]
    pub fn take(&mut self, spans: &[Span], bit: u64) {
        for &span in spans {
            for (page, part) in parts(span, self.page_shift) {
                self.pages[page].somewhere |= bit;
                match part {
                    Some(part) => self.writes[part].iter_mut().for_each(|bits| *bits |= bit),
                    None => self.pages[page].throughout |= bit,
                }
            }
        }
    }
}

/// Each page that `span` meets, with the writes that it covers there unless it covers them all.
#[inline]
fn parts(span: Span, shift: u32) -> impl Iterator<Item = (usize, Option<std::ops::Range<usize>>)> {
    let (start, end) = (span.start as usize, span.end as usize);
    (start >> shift..((end - 1) >> shift) + 1).map(move |page| {
        let part = start.max(page << shift)..end.min((page + 1) << shift);
        (page, (part.len() < 1 << shift).then_some(part))
    })
}
