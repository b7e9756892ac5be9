# Builds every package. A tag such as v0.2.0 also attaches them to a draft release. docs/releasing.md has the rest.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # Each runs on its own architecture, so that it can be profiled and tried.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, flags: --portable --optimise --for-registry }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, flags: --portable --optimise --only native }
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04, flags: --portable --only native }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm, flags: --portable --only native }
          - { target: aarch64-apple-darwin, runner: macos-15, flags: --optimise --only native }
          - { target: x86_64-apple-darwin, runner: macos-15-intel, flags: --optimise --only native }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025, flags: --only native }
          - { target: aarch64-pc-windows-msvc, runner: windows-11-arm, flags: --only native }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - uses: actions/setup-python@v5
        with: { python-version: "3.12" }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component llvm-tools --target "$TARGET,wasm32-unknown-unknown"
      - run: python scripts/package dist --target "$TARGET" ${{ matrix.flags }}
      - name: Run the binary from the archive
        run: |
          python -c "import glob, shutil; shutil.unpack_archive(*glob.glob('dist/wasm-regcompact-$TARGET.*'), 'unpacked')"
          unpacked/wasm-regcompact fixtures/compiled/puzzles.wasm -o small.wasm --strict --verify
          if [[ $GITHUB_REF_TYPE == tag ]]; then
            [[ $(unpacked/wasm-regcompact --version) == "wasm-regcompact ${GITHUB_REF_NAME#v}" ]]
          fi
      - uses: actions/upload-artifact@v4
        with: { name: "${{ matrix.target }}", path: dist }

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { path: dist, merge-multiple: true }
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag dist/*
        env:
          GH_TOKEN: ${{ github.token }}
