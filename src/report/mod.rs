//! The JSON report and the HTML page, for any front end. This needs the feature `report`.
//!
//! It uses no clock, file or terminal, so it builds for wasm32. Its cost is that of compressing each file
//! before and after.
//!
//! ```
//! use wasm_regcompact::report::{Compression, Document, Input, html_page, html_section};
//!
//! let (wasm, options) = (wat::parse_str("(module (func (local i32)))")?, Default::default());
//! let compacted = wasm_regcompact::compact(&wasm, &options)?;
//!
//! let input = Input::new("app.wasm", &wasm, &compacted, Compression::Best);
//! let section = html_section(0, &input, &wasm, &options)?;
//! let mut document = Document::default();
//! document.inputs.push(input);
//!
//! assert!(document.to_json().contains(r#""outcome": "rewritten""#));
//! assert!(html_page(&document, &section).contains("<h1>app.wasm</h1>"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chart;
mod compression;
mod html;
mod markup;
mod model;
mod savings;
pub mod text;
mod totals;

pub use compression::{Compressed, Compression, brotli, gzip, has_large_custom_sections};
pub use html::{html_page, html_section};
pub use model::{Change, Code, Document, Function, Input, Note};
pub use totals::{TOTALS_HEADER, totals};
