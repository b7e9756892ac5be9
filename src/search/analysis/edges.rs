//! Collects the interference edges of one bank, and packs each web's neighbours into words of bits.

use super::graph::{WebId, WebWord};
use std::ops::Range;
use wasm_regcompact_regalloc::entity::{Entity, Lists};

/// Up to this many webs get a matrix of bits, which is the quickest. More get lists, which stay linear.
const MOST_WEBS_IN_MATRIX: usize = 2048;

#[derive(Default)]
pub struct Edges {
    webs: Range<usize>,
    /// The words that cover `webs`.
    words: Range<usize>,
    /// A row for each web, or one row to pack each list in.
    rows: Vec<u32>,
    pairs: Vec<(WebId, WebId)>,
    lists: Lists<WebId, WebId>,
}

impl Edges {
    pub fn reset(&mut self, webs: Range<usize>) {
        (self.words, self.webs) = (webs.start / 32..webs.end.div_ceil(32), webs);
        self.rows.clear();
        self.rows.resize(self.words.len() * if self.is_matrix() { self.webs.len() } else { 1 }, 0);
        self.pairs.clear();
    }

    #[inline]
    fn is_matrix(&self) -> bool {
        self.webs.end - self.webs.start <= MOST_WEBS_IN_MATRIX
    }

    #[inline]
    pub fn add(&mut self, web: WebId, others: impl IntoIterator<Item = WebId>) {
        if !self.is_matrix() {
            return self.pairs.extend(others.into_iter().map(|other| (web, other)));
        }
        let (width, first_web, first_word) = (self.words.len(), self.webs.start, self.words.start);
        let rows = &mut self.rows[..];
        for other in others {
            for (from, to) in [(web.index(), other.index()), (other.index(), web.index())] {
                rows[(from - first_web) * width + to / 32 - first_word] |= 1 << (to % 32);
            }
        }
    }

    /// Appends each web's neighbours to `packed`, and tells `finished` where they end.
    pub fn pack(&mut self, packed: &mut Vec<WebWord>, mut finished: impl FnMut(WebId, usize)) {
        if self.is_matrix() {
            for (web, row) in self.webs.clone().zip(self.rows.chunks(self.words.len().max(1))) {
                let words = (self.words.start as u32..).zip(row).filter(|&(_, &bits)| bits != 0);
                packed.extend(words.map(|(word, &bits)| WebWord { word, bits }));
                finished(WebId::new(web), packed.len());
            }
            return;
        }
        let reversed = self.pairs.iter().map(|&(a, b)| (b, a));
        self.lists.group(self.webs.end, self.pairs.iter().copied().chain(reversed));
        for web in self.webs.clone().map(WebId::new) {
            let first = packed.len();
            for other in self.lists[web].iter().map(|other| other.index()) {
                let bits = &mut self.rows[other / 32 - self.words.start];
                packed.extend((*bits == 0).then_some(WebWord { word: (other / 32) as u32, bits: 0 }));
                *bits |= 1 << (other % 32);
            }
            for word in &mut packed[first..] {
                word.bits = std::mem::take(&mut self.rows[word.word as usize - self.words.start]);
            }
            finished(web, packed.len());
        }
    }
}
