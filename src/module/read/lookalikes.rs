//! Says what a file is when it is not WebAssembly.

const NATIVE: &str = "a native executable or object file; compile for a wasm target";

/// Files that get mistaken for modules, by their first bytes in lower case.
const LOOKALIKES: &[(&[u8], &str)] = &[
    (b"\x1f\x8b", "gzip data; decompress it first, and compress the result"),
    (b"\x28\xb5\x2f\xfd", "zstd data; decompress it first, and compress the result"),
    (b"\xfd7zxz", "xz data; decompress it first, and compress the result"),
    (b"bzh", "bzip2 data; decompress it first, and compress the result"),
    (b"pk\x03\x04", "a zip archive; extract the module first"),
    (b"!<arch>", "a static library; run this after linking"),
    (b"bc\xc0\xde", "LLVM bitcode; run this after linking"),
    (b"\x7felf", NATIVE),
    (b"\xcf\xfa\xed\xfe", NATIVE),
    (b"\xca\xfe\xba\xbe", NATIVE),
    (b"mz", NATIVE),
    (b"version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"),
    (b"<", "an HTML or XML page; a download may have failed"),
    (b"{", "JSON, such as a source map"),
    (b"agfzbq", "a module in base64; decode it first"),
];

/// What a file with this start is, and what to do about it, to follow "not WebAssembly but".
pub fn lookalike(file: &[u8]) -> Option<&'static str> {
    let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file).trim_ascii_start();
    let starts_with =
        |start: &[u8]| file.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start));
    LOOKALIKES.iter().find(|(start, _)| starts_with(start)).map(|(_, what)| *what)
}
