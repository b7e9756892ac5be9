//! Which of 64 registers are taken at each write.
//!
//! Writes are grouped in pages of about the square root of their number, so a long span costs one word
//! for each page that it covers.

use super::bundles::Span;

const MIN_PAGE_SHIFT: u32 = 5;

/// Most spans have at most this many writes. They are masked out of as many, since a loop's end is hard to predict.
const WINDOW: usize = 8;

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
        self.writes.resize(writes + WINDOW, 0);
        self.pages.clear();
        self.pages.resize((writes >> self.page_shift) + 1, Page::default());
    }

    /// Those of `candidates` that are free during all of `spans`.
    #[inline]
    pub fn free(&self, spans: &[Span], mut candidates: u64) -> u64 {
        for &span in spans {
            let [first, last] = [span.start, span.end - 1].map(|write| write as usize);
            if let Some(masks) = window_masks(span) {
                let window = self.writes[first..][..WINDOW].iter().zip(masks);
                let [a, b] = [first, last].map(|write| self.pages[write >> self.page_shift].throughout);
                candidates &= !window.fold(a | b, |taken, (bits, mask)| taken | bits & mask);
                continue;
            }
            // Under high pressure this one write mostly settles it, before any page is searched.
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
            if let Some(masks) = window_masks(span) {
                let window = self.writes[span.start as usize..][..WINDOW].iter_mut().zip(masks);
                window.for_each(|(bits, mask)| *bits |= bit & mask);
                for write in [span.start, span.end - 1] {
                    self.pages[write as usize >> self.page_shift].somewhere |= bit;
                }
                continue;
            }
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

/// If a span is short, all ones for each of its writes and then zeros.
#[inline(always)]
fn window_masks(span: Span) -> Option<&'static [u64]> {
    static MASKS: [[u64; WINDOW]; 2] = [[u64::MAX; WINDOW], [0; WINDOW]];
    Some(&MASKS.as_flattened()[WINDOW.checked_sub((span.end - span.start) as usize)?..][..WINDOW])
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
