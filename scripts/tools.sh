# shellcheck shell=bash
# For the other scripts to source, from the project's root. What it fetches goes to target/tools.

tools=${CARGO_TARGET_DIR:-$PWD/target}/tools

# Installs packages of conda-forge in the folder $1, which may have others already.
install_from_conda() {
    local action=create
    [[ -d $1/conda-meta ]] && action=install
    if ! command -v micromamba >/dev/null; then
        echo "error: cannot install ${*:2}: that needs micromamba" >&2
        return 1
    fi
    micromamba "$action" -q -y -p "$1" -c conda-forge "${@:2}" >&2
}

has_rust_targets() {
    local triple
    for triple; do [[ -d $(rustc --print target-libdir --target "$triple") ]] || return 1; done
}

# Makes cargo able to build for these targets. Where rustup cannot add them, conda-forge has a whole toolchain.
need_rust_targets() {
    has_rust_targets "$@" && return
    [[ ! -d $tools/rust ]] && rustup target add "$@" 2>/dev/null && return
    PATH=$tools/rust/bin:$PATH
    hash -r
    local libraries=("${@/#/rust-std-}")
    has_rust_targets "$@" || install_from_conda "$tools/rust" rust=1.96 "${libraries[@]/%/=1.96}"
    hash -r
}
