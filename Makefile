# Every target sets up what it needs. `make help` lists them.

PRESET ?= release
JOBS ?= $(shell nproc)
# Point these at environments that exist, and make leaves them as they are.
SANDERLING_ENV ?= $(CURDIR)/.env
SANDERLING_EXPORT_PYTHON ?= $(CURDIR)/.env-export/bin/python

override SANDERLING_ENV := $(abspath $(SANDERLING_ENV))
BIN := $(SANDERLING_ENV)/bin
BUILD := build/$(PRESET)
PYTHON := PYTHONPATH=$(CURDIR)/$(BUILD)/python $(BIN)/python
CXX_FILES = $(shell find include src cli python tests examples -name '*.cc' -o -name '*.h')

# Tests run on lavapipe, a software GPU, so that they pass or fail alike on every machine.
LAVAPIPE := $(SANDERLING_ENV)/share/vulkan/icd.d/lvp_icd.$(shell uname -m).json
ON_LAVAPIPE := VK_DRIVER_FILES=$(LAVAPIPE)

export SANDERLING_ENV SANDERLING_EXPORT_PYTHON
export PATH := $(BIN):$(PATH)
export XDG_RUNTIME_DIR ?= /tmp
# Lets ccache share objects between build folders, and with pip's build, which sets a locale.
export CCACHE_BASEDIR ?= $(CURDIR)
export CCACHE_SLOPPINESS ?= locale
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(JOBS)

.PHONY: build demo test test-cpp test-python test-all test-install bench lint format
.PHONY: env export-env configure build-tests clean help
.NOTPARALLEL:

build: configure ## Build the library, the command and the Python package
	$(BIN)/cmake --build $(BUILD) --target sanderling_cli sanderling_python

demo: build ## Classify a drawing with a small trained model
	@$(PYTHON) examples/shapes/classify.py

test: test-cpp test-python ## Run the C++ and Python tests

test-cpp: build-tests
	$(ON_LAVAPIPE) $(BIN)/ctest --preset $(PRESET) --parallel $(JOBS)

test-python: build
	$(ON_LAVAPIPE) $(PYTHON) -m pytest -q --numprocesses $(JOBS) $(ARGS)

test-all: export-env ## The same, with the slow tests and the large models
	$(MAKE) test ARGS="--all $(ARGS)"

test-install: build ## Check `cmake --install` and `pip install .` outside the build tree
	$(ON_LAVAPIPE) scripts/test-install $(BUILD)

bench: build export-env ## Race ONNX Runtime
	VK_ADD_DRIVER_FILES=$(LAVAPIPE) $(PYTHON) -m bench $(ARGS)

lint: build ## Check formatting, and run ruff, mypy and clang-tidy
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	@JOBS=$(JOBS) scripts/tidy $(BUILD) $(filter %.cc,$(CXX_FILES))

format: env ## Format all the code
	@$(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

env: $(filter $(CURDIR)/.env/.ready,$(SANDERLING_ENV)/.ready) ## Make the environment in .env

export-env: $(filter $(CURDIR)/.env-export/.ready,$(SANDERLING_EXPORT_PYTHON:/bin/python=/.ready))

$(CURDIR)/.env/.ready: environment.yml scripts/add-protozero
	scripts/make-env .env environment.yml
	scripts/add-protozero .env
	@touch $@

$(CURDIR)/.env-export/.ready: bench/environment.yml
	scripts/make-env .env-export bench/environment.yml
	@touch $@

configure: env $(BUILD)/build.ninja

$(BUILD)/build.ninja: CMakePresets.json | env
	$(BIN)/cmake --preset $(PRESET)

build-tests: configure
	$(BIN)/cmake --build $(BUILD)

clean: ## Remove the build folders, and keep the environments
	rm -rf build

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 14
