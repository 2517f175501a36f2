# Publishes a tag such as v1.2.3. The repository needs the variable REGISTRY (a host and a path), and the secrets
# REGISTRY_USER and REGISTRY_PASSWORD. scripts/release does the work.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  crate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: scripts/release check "$GITHUB_REF_NAME"
      - run: rustup default stable && rustup update stable
      - run: scripts/release crate out
      - uses: actions/upload-artifact@v4
        with: {name: crate, path: out}

  image:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install -y buildah
      - run: sudo scripts/release image out
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: out

  publish:
    needs: [crate, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {path: out, merge-multiple: true}
      - name: Log in
        env:
          NAME: ${{ secrets.REGISTRY_USER }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          sudo buildah login --username "$NAME" --password-stdin "${REGISTRY%%/*}" <<<"$PASSWORD"
          sudo helm registry login --username "$NAME" --password-stdin "${REGISTRY%%/*}" <<<"$PASSWORD"
      - run: sudo scripts/release chart out "$REGISTRY"
      - run: sudo scripts/release push out "$REGISTRY"
      - run: gh release create "$GITHUB_REF_NAME" --notes-file out/notes.md out/millrace-* out/SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
