# Lints and tests each change on the oldest and the newest supported Python, and runs `make test-all` weekly.
name: linux
on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.14"]
    steps:
      - uses: actions/checkout@v4
        # The contract tests read earlier releases from the Git history.
        with: { fetch-depth: 0 }
      - uses: actions/setup-python@v5
        with: { python-version: "${{ matrix.python }}" }
      - uses: mamba-org/setup-micromamba@v2
      # The make targets install these programs only when they run as root.
      - run: sudo scripts/install-test-programs
      - run: .ci/run
        if: github.event_name == 'push' || github.event_name == 'pull_request'
      - run: make test-all
        if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
