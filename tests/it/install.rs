//! `cargo install` gives a command that does the main job outside the checkout.
//!
//! Each test builds the command again, so they run only on request:
//! `cargo test --test it install -- --ignored`. They leave wasmtime out, which would take minutes more.

use crate::cli::{Folder, Run, compacted, puzzles};
use std::path::Path;
use std::sync::Mutex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const NAME: &str = "wasm-regcompact";
/// The crates of this workspace that the command depends on.
const SIBLINGS: [&str; 2] = ["wasm-regcompact-prove", "wasm-regcompact-regalloc"];
const LICENCES: [&str; 2] = ["LICENSE-MIT", "LICENSE-APACHE"];
/// Shared by the tests, so that the dependencies are built once.
const BUILD: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/install");

fn install_and_run(folder: &Folder, source: &[&str]) {
    static ONE_BUILD: Mutex<()> = Mutex::new(());
    let _building = ONE_BUILD.lock();
    // Cargo would take what an earlier run built for fresh, as long as that run's sources are still there.
    let mut clean = folder.command(env!("CARGO"));
    clean
        .args(["clean", "--target-dir", BUILD])
        .args(SIBLINGS.iter().chain([&NAME]).flat_map(|name| ["-p", name]));
    Run::of(clean.current_dir(ROOT), b"").exits(0);
    let mut cargo = folder.command(env!("CARGO"));
    cargo.args(["install", "--locked", "--debug", "--no-default-features", "--features", "cli"]).args(source);
    // Any build of the dependencies will do, so take the quickest.
    cargo.args(["--config", r#"profile.dev.package."*".opt-level=0"#, "--target-dir", BUILD]);
    Run::of(cargo.arg("--root").arg(folder.path("installed")), b"").exits(0);
    let mut installed = folder.command(folder.path("installed/bin/wasm-regcompact"));
    Run::of(installed.args(["in.wasm", "-o", "out.wasm", "--html", "report.html"]), b"").exits(0);
    assert_eq!(folder.read("out.wasm"), compacted(&puzzles()));
}

/// Packages the checkout as it is, and unpacks each crate in `folder` under its name.
fn unpack_packages(folder: &Folder) {
    let mut cargo = folder.command(env!("CARGO"));
    cargo
        .args(["package", "--locked", "--no-verify", "--allow-dirty", "--target-dir"])
        .arg(folder.path("packed"));
    Run::of(cargo.current_dir(ROOT), b"").exits(0);
    for name in SIBLINGS.into_iter().chain([NAME]) {
        let versioned = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        Run::of(folder.command("tar").arg("-xzf").arg(format!("packed/package/{versioned}.crate")), b"")
            .exits(0);
        std::fs::rename(folder.path(&versioned), folder.path(name)).unwrap();
    }
}

#[test]
#[ignore = "builds the command again"]
fn from_the_package() {
    let folder = Folder::new();
    unpack_packages(&folder);
    assert!(folder.path(NAME).join("README.md").is_file());
    for (name, licence) in
        SIBLINGS.into_iter().chain([NAME]).flat_map(|name| LICENCES.map(|file| (name, file)))
    {
        let packaged = std::fs::read(folder.path(name).join(licence)).ok();
        assert_eq!(
            packaged,
            Some(std::fs::read(Path::new(ROOT).join(licence)).unwrap()),
            "{name}: {licence}"
        );
    }
    // The siblings are on no registry, so the package is told where they are.
    let patches = SIBLINGS
        .map(|name| format!("--config=patch.crates-io.{name}.path='{}'", folder.path(name).display()));
    install_and_run(&folder, &["--path", NAME, &patches[0], &patches[1]]);
}

/// This installs the last commit, not the working tree.
#[test]
#[ignore = "builds the command again"]
fn from_a_git_url() {
    if !Path::new(ROOT).join(".git").exists() {
        return crate::support::skipped("installing from git: this is not a checkout");
    }
    let folder = Folder::new();
    Run::of(folder.command("git").args(["clone", "--quiet", ROOT, "clone"]), b"").exits(0);
    let url = format!("file://{}", folder.path("clone").display());
    install_and_run(&folder, &["--git", &url, NAME]);
}
