//! What the symbolic run of one body leaves: a control-flow graph, and a trace of effects and terms.

pub(crate) mod cfg;
pub(crate) mod locals;
pub(crate) mod operator;
pub(crate) mod trace;
pub(crate) mod value;

/// Declares an index type.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(crate) use id;
