name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # .ci/run installs Debian's packages. Ubuntu's Chromium is a snap.
    container:
      image: rust:1.100-bookworm
      options: --init --shm-size 1g
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Add what the image lacks
        run: |
          rustup component add clippy rustfmt
          apt-get update -qq
          apt-get install -qq --no-install-recommends python3-venv
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Keep the compiled cargo-deny
        uses: actions/cache@v4
        with:
          path: .venv/ci/bin/cargo-deny
          key: cargo-deny-${{ runner.arch }}-${{ hashFiles('.ci/install') }}
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run
