name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-14]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - name: Build with the oldest Rust that is supported
        run: |
          rustup default "$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)"
          cargo build --release --locked --package reveille
      - name: Run the demo
        run: target/release/reveille demo
      - name: Pack
        run: |
          name="reveille-$GITHUB_REF_NAME-$(rustc --print host-tuple)"
          target/release/reveille man "$name/man"
          target/release/reveille schema > "$name/reveille.schema.json"
          cargo run --locked --package reveille-markup --example grammar_licences > "$name/LICENSE-GRAMMARS.md"
          cp -R target/release/reveille README.md CHANGELOG.md CONTRIBUTING.md LICENSE-* docs "$name"
          tar czf "$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: "*.tar.gz"

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Make a draft release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- *.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes ./*.tar.gz SHA256SUMS
