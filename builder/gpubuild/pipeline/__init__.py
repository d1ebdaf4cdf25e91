"""Carries out builds.

Start reading at execute.py, which calls the other modules in this order:

create.py, venvs.py   make the environment, for --create
run.py                find the target, and hold what the steps of one command share
survey.py             gather the facts that plan/steps.py needs
obtain.py             download a step's inputs, and fall back to its next candidate if an input is unavailable
install.py            stage the wheel, and install it through the journal
test.py               run the package's tests

preview.py implements --dry-run and --download-only, and portable.py implements `gpubuild wheel`.
"""
