//! The buffers of the output, before they have anything but new bodies.

use crate::module::read::Input;

/// For each core module, a buffer of its size. No body grows, so each new one fits where its original is. Memory
/// that has not been written to costs nothing yet.
#[derive(Default)]
pub(in crate::module) struct Draft {
    pub(super) files: Vec<Vec<u8>>,
}

impl Draft {
    pub fn new(input: &Input<'_>) -> Self {
        Self { files: input.layout.modules.iter().map(|module| vec![0; module.range.len()]).collect() }
    }

    /// The place of each body, in order. In the default draft they have no room.
    pub fn places<'a>(&'a mut self, input: &'a Input<'_>) -> impl Iterator<Item = &'a mut [u8]> {
        let modules = self.files.iter_mut().zip(input.modules.iter().zip(&input.layout.modules));
        let places = modules.flat_map(|(file, (module, layout))| {
            let (mut rest, mut start) = (&mut file[..], layout.range.start);
            module.code.bodies.iter().map(move |old| {
                let place;
                (place, rest) = std::mem::take(&mut rest)[old.start - start..].split_at_mut(old.len());
                start = old.end;
                place
            })
        });
        places.chain(std::iter::repeat_with(Default::default))
    }
}
