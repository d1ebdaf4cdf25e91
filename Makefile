# `make help` lists the targets and variables. Values reach commands through the environment, so that
# spaces and quotes in them stay text.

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

# With no environment active or named, packages go into a new .venv, which gpubuild then picks by itself.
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
	@echo '  PYTHON       the target interpreter or environment (default: the active one, else .venv)'
	@echo '  GL           1 or 0: OpenGL interop (default: 1)'
	@echo '  PREBUILT     1 or 0: take libgpuarray from conda-forge (default: 0)'
	@echo '  CUDA         the CUDA version to use or obtain'
	@echo '  CUDA_ROOT    the toolkit to use'
	@echo '  JOBS, TEST   as --jobs and --test'
	@echo '  ARGS         any further options'
	@echo '  WHEEL_DIR    where `wheels` writes (default: wheels)'
	@echo '  PYTHONS, PLATFORMS, CUDAS   the matrix of `portable-wheels`'
	@echo '  JUNIT        where `test-gpu` writes (default: junit.xml)'
	@echo '  SELF_TESTS   0 leaves the tests of gpubuild itself out of `test-gpu`, as an image should'

pycuda: $(TOOL_READY) $(TARGET_READY) ## Build, install and test PyCUDA
	@$(GPUBUILD) pycuda $(GL_FLAG) $(BUILD)

libgpuarray: $(TOOL_READY) $(TARGET_READY) ## Build, install and test libgpuarray, matched to any pygpu there
	@$(GPUBUILD) libgpuarray --match-pygpu $(PREBUILT_FLAG) $(BUILD)

doctor: $(TOOL_READY) ## Examine this machine and the environment
	@$(GPUBUILD) doctor $(TARGET) $(ARGS)

wheels: $(TOOL_READY) $(TARGET_READY) ## Build and verify the PyCUDA wheel; install nothing
	@$(GPUBUILD) pycuda $(GL_FLAG) $(BUILD) --no-install --wheel-dir "$$WHEEL_DIR"

portable-wheels: $(TOOL_READY) ## Make PyCUDA's wheels for other machines, in a folder for each CUDA
	@set -f; for cuda in $${CUDAS:?name at least one version}; do \
		$(GPUBUILD) wheel pycuda $(GL_FLAG) --cuda "$$cuda" --out "$$WHEEL_DIR/cuda-$$cuda" \
			$$(printf -- '--python-version=%s ' $$PYTHONS) $$(printf -- '--platform=%s ' $$PLATFORMS) \
			$${JOBS:+--jobs "$$JOBS"} $(ARGS) || exit; \
	done

test-gpu: $(TOOL_READY) $(TARGET_READY) ## Test on the GPU and write JUnit; fails with no GPU
	@$(GPUBUILD) status $(TARGET) --json | grep -q '"form":' || $(GPUBUILD) pycuda $(GL_FLAG) $(BUILD) --test none
	@$(GPUBUILD) test $(TARGET) $${TEST:+--test "$$TEST"} --require-gpu --junit "$$JUNIT"
ifneq ($(SELF_TESTS),0)
	@test -z '$(DEV_READY)' || $(MAKE) --no-print-directory $(DEV_READY)
	$(DEV) -m pytest -m gpu
endif

test: $(DEV_READY) ## Run gpubuild's tests, with real builds
	scripts/install-test-programs
	$(PYTEST) -m 'not extended and not upstream'

test-quick: $(DEV_READY) ## Run the quick ones, which download and build nothing
	$(DEV) -m pytest -n 2 --dist=load -m 'not slow'

test-all: $(DEV_READY) ## Run them all, including those that need a build of their own
	scripts/install-test-programs
	$(PYTEST)

test-windows: $(DEV_READY) ## Run those for Windows, under Wine
	scripts/install-test-programs
	$(DEV) -m pytest tests/windows

test-upstream: $(DEV_READY) ## Build libgpuarray from its real tarballs; needs GitHub
	scripts/install-test-programs
	$(DEV) -m pytest -m upstream

test-downstream: $(DEV_READY) ## Run other projects' test suites on gpubuild's PyCUDA and Theano; needs a GPU
	$(DEV) scripts/downstream.py $(ARGS)
	$(DEV) scripts/downstream_theano.py $(ARGS)

coverage: $(DEV_READY) ## Run the tests of `test`, and report the lines that they miss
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

bench: $(DEV_READY) ## Time gpubuild and pip side by side
	$(DEV) benchmarks/speed.py $(ARGS)

matrix: $(DEV_READY) ## Build a sample of PyCUDA's releases, and write the table in docs/compatibility.md
	$(DEV) scripts/matrix.py $(ARGS)

docs: $(DEV_READY) ## Rewrite the generated parts of docs/
	$(DEV) scripts/write_docs.py

# The marker also tells gpubuild that the environment is no place to install into. It holds the checkout's
# path, since an editable install does not survive a move.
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
	@echo 'made .venv; to use it: . .venv/bin/activate'
