# `make help` lists the targets and variables. Variables are passed to commands through the environment, so
# that the shell does not interpret spaces and quotes in their values. ARGS is the exception.

JUNIT ?= junit.xml
WHEEL_DIR ?= wheels
SELF_TESTS ?= 1
PREBUILT ?= 0
PYTHONS ?= 3.10 3.11 3.12 3.13 3.14
PLATFORMS ?= linux-x86_64 linux-aarch64
CUDAS ?= 12.9 13.0
export JUNIT WHEEL_DIR PYTHONS PLATFORMS CUDAS

GPUBUILD ?= .tool/bin/python -m gpubuild
DEV ?= .dev/bin/python
TOOL_READY = $(if $(filter file,$(origin GPUBUILD)),.tool/gpubuild-tool)
DEV_READY = $(if $(filter file,$(origin DEV)),.dev/gpubuild-tool)

# If PYTHON is not set and no environment is active, packages go into .venv, which is created if necessary.
# gpubuild finds .venv by itself. conda's base environment does not count as active.
CONDA_ACTIVE = $(and $(CONDA_PREFIX),$(filter-out base,$(or $(CONDA_DEFAULT_ENV),unnamed)))
TARGET_READY = $(if $(PYTHON)$(VIRTUAL_ENV)$(CONDA_ACTIVE),,.venv/pyvenv.cfg)

TARGET = $${PYTHON:+--python "$$PYTHON"}
BUILD = $(TARGET) $${CUDA:+--cuda "$$CUDA"} $${CUDA_ROOT:+--cuda-root "$$CUDA_ROOT"} \
	$${JOBS:+--jobs "$$JOBS"} $${TEST:+--test "$$TEST"} $(ARGS)
is_off = $(or $(filter 0 no off false,$($1)),$(if $(filter-out 1 yes on true,$($1)),$(error $1 must be 1 or 0)))
GL_FLAG = $(if $(call is_off,GL),--no-gl,--gl)
PREBUILT_FLAG = $(if $(call is_off,PREBUILT),,--prebuilt)
PYTEST = $(DEV) -m pytest -n 2

.PHONY: help pycuda libgpuarray wheels portable-wheels doctor test-gpu test test-quick test-all test-windows test-upstream test-downstream coverage lint lock bench matrix docs
.DELETE_ON_ERROR:

help: ## Show this list
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "  %-16s %s\n", $$1, $$2 }'
	@echo
	@echo 'Variables, as in `make pycuda CUDA=12.4`:'
	@echo '  PYTHON       the Python or environment to install into (default: the active one, else .venv)'
	@echo '  GL           1 or 0: build PyCUDA with OpenGL interop (default: 1)'
	@echo '  PREBUILT     1 or 0: use the prebuilt libgpuarray from conda-forge (default: 0)'
	@echo '  CUDA         the CUDA version to use; it is downloaded if necessary'
	@echo '  CUDA_ROOT    the folder of the CUDA toolkit to use'
	@echo '  JOBS         the number of parallel build jobs (--jobs)'
	@echo '  TEST         how much to test: none, smoke, suite or full (--test)'
	@echo '  ARGS         extra options for the command that the target runs'
	@echo '  WHEEL_DIR    the output folder of `wheels` and `portable-wheels` (default: wheels)'
	@echo '  PYTHONS, PLATFORMS, CUDAS   the Python versions, platforms and CUDA versions for `portable-wheels`'
	@echo '  JUNIT        the JUnit report that `test-gpu` writes (default: junit.xml)'
	@echo '  SELF_TESTS   0 makes `test-gpu` skip the GPU tests of gpubuild itself; use 0 in a container image'

pycuda: $(TOOL_READY) $(TARGET_READY) ## Build, install and test PyCUDA
	@$(GPUBUILD) pycuda $(GL_FLAG) $(BUILD)

libgpuarray: $(TOOL_READY) $(TARGET_READY) ## Build, install and test libgpuarray, in the version of any installed pygpu
	@$(GPUBUILD) libgpuarray --match-pygpu $(PREBUILT_FLAG) $(BUILD)

doctor: $(TOOL_READY) ## Check this machine and the environment for problems
	@$(GPUBUILD) doctor $(TARGET) $(ARGS)

wheels: $(TOOL_READY) $(TARGET_READY) ## Build and verify the PyCUDA wheel without installing it
	@$(GPUBUILD) pycuda $(GL_FLAG) $(BUILD) --no-install --wheel-dir "$$WHEEL_DIR"

portable-wheels: $(TOOL_READY) ## Build PyCUDA wheels for other machines, in one folder per CUDA version
	@set -f; for cuda in $${CUDAS:?set CUDAS to at least one CUDA version}; do \
		$(GPUBUILD) wheel pycuda $(GL_FLAG) --cuda "$$cuda" --out "$$WHEEL_DIR/cuda-$$cuda" \
			$$(printf -- '--python-version=%s ' $$PYTHONS) $$(printf -- '--platform=%s ' $$PLATFORMS) \
			$${JOBS:+--jobs "$$JOBS"} $(ARGS) || exit; \
	done

test-gpu: $(TOOL_READY) $(TARGET_READY) ## Test the installed packages (or a new PyCUDA) and write JUnit; needs a GPU
	@$(GPUBUILD) status $(TARGET) --json | grep -q '"form":' || $(GPUBUILD) pycuda $(GL_FLAG) $(BUILD) --test none
	@$(GPUBUILD) test $(TARGET) $${TEST:+--test "$$TEST"} --require-gpu --junit "$$JUNIT"
ifneq ($(SELF_TESTS),0)
	@test -z '$(DEV_READY)' || $(MAKE) --no-print-directory $(DEV_READY)
	$(DEV) -m pytest -m gpu
endif

test: $(DEV_READY) ## Run gpubuild's tests, including real builds
	scripts/install-test-programs
	$(PYTEST) -m 'not extended and not upstream'

test-quick: $(DEV_READY) ## Run only the quick tests, which download and build nothing
	$(DEV) -m pytest -n 2 --dist=load -m 'not slow'

test-all: $(DEV_READY) ## Run `test`, plus the tests that need a build of their own
	scripts/install-test-programs
	$(PYTEST)

test-windows: $(DEV_READY) ## Run the Windows tests under Wine
	scripts/install-test-programs
	$(DEV) -m pytest tests/windows

test-upstream: $(DEV_READY) ## Test building libgpuarray from its real tarballs; needs GitHub
	scripts/install-test-programs
	$(DEV) -m pytest -m upstream

test-downstream: $(DEV_READY) ## Run other projects' test suites on gpubuild's PyCUDA and Theano; needs a GPU
	$(DEV) scripts/downstream.py $(ARGS)
	$(DEV) scripts/downstream_theano.py

coverage: $(DEV_READY) ## Run the same tests as `test`, and report the lines that they do not cover
	scripts/install-test-programs
	$(DEV) -m coverage erase
	$(DEV) -m coverage run -m pytest $(or $(ARGS),-n 2 -m 'not extended and not upstream')
	$(DEV) -m coverage combine --quiet
	$(DEV) -m coverage report

# This does not refresh .dev first, because the old pins may conflict with the new requirements.
lock: ## Pin the development tools in requirements-dev.txt; ARGS=--upgrade updates them all
	@test -x $(DEV) || $(MAKE) --no-print-directory $(DEV_READY)
	$(DEV) -m uv pip compile pyproject.toml --extra dev --universal --python-version 3.10 --quiet \
		--no-annotate --custom-compile-command 'make lock' --output-file requirements-dev.txt $(ARGS)

lint: $(DEV_READY) ## Run ruff and mypy
	$(DEV) -m ruff check .
	$(DEV) -m ruff format --check .
	$(DEV) -m mypy --strict builder/gpubuild recipes examples/pyopencl_recipe/gpubuild_pyopencl
	$(DEV) -m mypy --strict --platform win32 --follow-imports silent builder/gpubuild/platforms/win*.py

bench: $(DEV_READY) ## Compare the speed of gpubuild and pip
	$(DEV) benchmarks/speed.py $(ARGS)

matrix: $(DEV_READY) ## Build a sample of PyCUDA's releases, and write the table in docs/compatibility.md
	$(DEV) scripts/matrix.py $(ARGS)

docs: $(DEV_READY) ## Update the generated parts of docs/
	$(DEV) scripts/write_docs.py

# The file gpubuild-tool marks a venv as ready, and tells gpubuild not to install packages into that venv. It
# contains the checkout's path, because an editable install must be redone after the checkout moves.
if_moved = $(shell pwd -P | cmp -s - $1 || echo moved)
.PHONY: moved
moved:

.tool/gpubuild-tool: pyproject.toml $(call if_moved,.tool/gpubuild-tool)
	@scripts/make-venv .tool .
	@pwd -P >$@

.dev/gpubuild-tool: pyproject.toml requirements-dev.txt $(call if_moved,.dev/gpubuild-tool)
	@scripts/make-venv .dev '.[dev]' --constraint requirements-dev.txt
	@pwd -P >$@

.venv/pyvenv.cfg:
	@scripts/make-venv .venv
	@echo 'created .venv; to activate it, run: . .venv/bin/activate'
