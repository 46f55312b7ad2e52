name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: ${{ matrix.system }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: ubuntu-latest, python: "3.11" }
          - { system: macos-latest, python: "3.13" }
          - { system: windows-latest, python: "3.13" }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-node@v5
        if: runner.os != 'Windows'
        with:
          node-version: 22

      - name: Linters and both tiers
        if: runner.os == 'Linux'
        run: .ci/run

      - name: First tier, on macOS
        if: runner.os == 'macOS'
        run: scripts/test --quick && .venv/bin/python -m pytest --quiet -m slow

      - name: Install, on Windows
        if: runner.os == 'Windows'
        run: python -m pip install --editable ".[dev]"
      - name: First tier, on Windows
        if: runner.os == 'Windows'
        env:
          PYTHONUTF8: "1"
        run: python -m pytest --quiet -rs --numprocesses auto -m "not clients and not network and not wine"
