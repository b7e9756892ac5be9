//! `--previous`: where the last release is found, and what is said about it.

use super::compressed::gzip;
use super::{Folder, puzzles};
use base64::Engine;

#[test]
fn the_last_release_is_a_module_a_script_or_a_folder_of_them() {
    let folder = Folder::new();
    folder.run("in.wasm -o released.wasm --best").exits(0);
    let released = folder.read("released.wasm");
    let script = format!("'{}'", base64::engine::general_purpose::STANDARD.encode(&released));
    folder.write("packed/lib/app-1a2b.wasm.gz", gzip(&released)).write("inline/app.js", script);
    for previous in ["released.wasm", "packed", "inline", "inline/app.js"] {
        let run = folder
            .run(&format!("in.wasm -o - --previous {previous}"))
            .exits(0)
            .says("kept the last release's slots");
        assert_eq!(run.stdout, released, "{previous}");
    }
    folder.run("explain in.wasm -f 0 --previous packed").exits(0);
    folder.run("in.wasm -o released.wasm --previous released.wasm").exits(0);
    assert_eq!(folder.read("released.wasm"), released);
}

#[test]
fn a_missing_or_damaged_release_is_named() {
    let folder = Folder::new();
    folder
        .write("empty/index.html", "")
        .write("old/a.wasm", puzzles())
        .write("old/cut.wasm", &puzzles()[..900]);
    for (previous, cause) in [
        ("absent", "cannot read absent"),
        ("empty", "empty: this holds no module"),
        ("old", "old/cut.wasm: "),
    ] {
        folder.refuses(&format!("in.wasm -o out.wasm --previous {previous}")).says(cause);
        folder.refuses(&format!("explain in.wasm -f 0 --previous {previous}")).says(cause);
    }
    for flag in ["--fast", "--reuse lowest"] {
        folder.run(&format!("in.wasm -o out.wasm --previous old {flag}")).exits(2);
    }
}
