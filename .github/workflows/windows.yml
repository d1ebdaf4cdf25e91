# Runs the tests of `make test-windows` on real Windows instead of Wine. Start this workflow by hand.
name: windows
on: workflow_dispatch
jobs:
  test:
    runs-on: windows-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.12" }
      - uses: mamba-org/setup-micromamba@v2
      - run: python -m venv .dev
      - run: .dev\Scripts\python -m pip install -e ".[dev]" -c requirements-dev.txt
      - run: .dev\Scripts\python -m pytest --confcutdir tests/windows --basetemp C:\t tests/windows
