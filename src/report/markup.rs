//! What the parts of the HTML page share.

use super::model::Function;
use crate::common::printable;

/// Text that is safe in an element or in a quoted attribute.
pub(super) fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// `position` is that of the function's input.
pub(super) fn chart_id(position: usize, function: &Function) -> String {
    format!("chart-{position}-{}-{}", function.module, function.index)
}
