# Every target sets up what it needs. `make help` lists them.

PRESET ?= release
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 3600
WEB_TESTS ?= tests/web/*.test.mjs
# Point these at environments that exist, and make leaves them as they are.
SANDERLING_ENV ?= $(CURDIR)/.env
SANDERLING_WEB_ENV ?= $(CURDIR)/.env-web
SANDERLING_EXPORT_PYTHON ?= $(CURDIR)/.env-export/bin/python
SANDERLING_ARTIFACTS_PYTHON ?= $(CURDIR)/.env-artifacts/bin/python
SANDERLING_CLIENTS_PYTHON ?= $(CURDIR)/.env-clients/bin/python

override SANDERLING_ENV := $(abspath $(SANDERLING_ENV))
BIN := $(SANDERLING_ENV)/bin
BUILD := build/$(PRESET)
PYTHON := PYTHONPATH=$(CURDIR)/$(BUILD)/python $(BIN)/python
CXX_FILES = $(shell find include src cli ort python js/node js/wasm tests bench examples -name '*.cc' -o -name '*.[ch]')
WASM_FILES = $(wildcard js/wasm/*.cc src/*/web/*.cc src/providers/*/web/*.cc)
WEB := build/web
TARBALL = dist/sanderling-$(shell sed -n 's/.*"version": "\(.*\)".*/\1/p' js/package.json).tgz
JS_TOOLS := node_modules/.bin
CUDA := $(CURDIR)/.env-cuda
ON_CUDA := SANDERLING_TEST_CUDA=1 LD_LIBRARY_PATH=$(CUDA)/nvidia/cu13/lib:$(CUDA)/nvidia/cudnn/lib

# Tests run on lavapipe, a software GPU, so that they pass or fail alike on every machine.
LAVAPIPE := $(SANDERLING_ENV)/share/vulkan/icd.d/lvp_icd.$(shell uname -m).json
ON_LAVAPIPE := VK_DRIVER_FILES=$(LAVAPIPE)

SANITIZED := kernels training api cpu engine graph onnx ort
SYMBOLIZER := allow_addr2line=1
SANITIZERS := ASAN_OPTIONS=allocator_may_return_null=1:$(SYMBOLIZER) UBSAN_OPTIONS=print_stacktrace=1 \
  LSAN_OPTIONS=suppressions=$(CURDIR)/tests/hardening/driver_leaks.txt \
  TSAN_OPTIONS=allocator_may_return_null=1:ignore_noninstrumented_modules=1:$(SYMBOLIZER)

export SANDERLING_ENV SANDERLING_EXPORT_PYTHON SANDERLING_ARTIFACTS_PYTHON SANDERLING_CLIENTS_PYTHON
export PATH := $(BIN):$(PATH):$(SANDERLING_WEB_ENV)/bin
export EM_BINARYEN_ROOT := $(SANDERLING_ENV)
export XDG_RUNTIME_DIR ?= /tmp
export ORT_DISABLE_TELEMETRY := 1
export SANDERLING_CACHE ?= $(CURDIR)/build/cache
# Lets ccache share objects between build folders, and with pip's build, which sets a locale.
export CCACHE_BASEDIR ?= $(CURDIR)
export CCACHE_SLOPPINESS ?= locale,pch_defines,time_macros
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(JOBS)

.PHONY: build demo test test-cpp test-python test-all test-install bench bench-avx2 bench-choices bench-serving bench-training bench-operators bench-trees bench-fronts lint format
.PHONY: chat transcribe speak chat-page camera-page espeak training-page federated finetune digits trainees
.PHONY: npm playground test-web test-hosts web-fixtures bench-web bench-web-gpu wasm web-projects native-project web-env chromium
.PHONY: release npm-native test-languages wheel wheel-arm wheel-windows cross-wheels fuzz test-cuda test-cuda-headers test-sanitized test-threads test-platforms test-shaders test-git-install
.PHONY: env export-env artifacts-env clients-env cross-env configure build-tests clean help
.NOTPARALLEL:

build: configure ## Build the library, the command and the Python package
	$(BIN)/cmake --build $(BUILD) --target sanderling_cli sanderling_python sanderling_node onnxruntime

demo: build ## Classify a drawing with a small trained model
	@$(PYTHON) examples/shapes/classify.py

chat: build ## Chat with a small language model
	@$(PYTHON) examples/generative/chat.py $(ARGS)

transcribe: build ## Write down what is said in a sound file: ARGS=speech.wav
	@$(PYTHON) examples/generative/transcribe.py $(ARGS)

speak: build espeak ## Say a text into speech.wav: ARGS="'Hello there.'"
	@$(PYTHON) examples/generative/speak.py $(ARGS)

finetune: build ## Teach a small chat model a few dozen answers, with LoRA
	@$(PYTHON) examples/generative/finetune.py $(ARGS)

chat-page: npm ## Serve a page that chats with a small language model
	$(PYTHON) examples/generative/convert.py
	$(BIN)/node examples/serve.mjs chat $(ARGS)

camera-page: npm ## Serve a page that segments what the camera sees
	$(BIN)/node examples/serve.mjs camera $(ARGS)

training-page: npm digits ## Serve a page that trains a classifier
	$(BIN)/node examples/serve.mjs training $(ARGS)

federated: build ## Train one classifier on the digits of five clients
	@$(PYTHON) examples/training/federated.py

# Its build folder lies as deep as the presets' do, so ccache has all of its objects.
wheel: env ## Build the wheel, and the stand-in for `onnxruntime`, into dist/
	rm -rf dist/*.whl build/wheels
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir build/wheels --config-settings=build-dir=build/wheel \
	  --config-settings=cmake.define.SANDERLING_CARGO_DIR=build/cargo .
	$(BIN)/auditwheel repair --plat manylinux_2_28_$(shell uname -m) --only-plat --wheel-dir dist \
	  build/wheels/*.whl 2>build/wheels/log || { cat build/wheels/log; exit 1; }
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist ./python/stand_in

wheel-arm wheel-windows: wheel-%: cross-env $(CURDIR)/.env-%/.ready
	scripts/cross-wheel $*

cross-wheels: wheel-arm wheel-windows ## Build the wheels for Linux on Arm and for Windows into dist/

npm-native: build ## Pack the native addon for Node into dist/
	rm -rf build/addon && $(BIN)/cmake --install $(BUILD) --component node --prefix build/addon >/dev/null
	mkdir -p dist && cd build/addon && $(BIN)/npm pack --silent --pack-destination ../../dist

release: wheel cross-wheels npm npm-native ## Build all the files of a release, with checksums, into dist/
	scripts/release $(BUILD)

npm: wasm node_modules/.ready ## Pack the npm package into dist/
	$(BIN)/node js/build.mjs build/wasm
	mkdir -p dist && cd js && $(BIN)/npm pack --silent --pack-destination ../dist

playground: npm ## Serve a page that runs and profiles any model
	$(BIN)/node examples/serve.mjs playground $(ARGS)

test: test-cpp test-sanitized test-python test-web ## Run the C++, Python and web tests

test-cpp: build-tests
	$(ON_LAVAPIPE) $(BIN)/ctest --preset $(PRESET) --parallel $(JOBS)

# The GPUs' kernels are no C++ of ours. The API's tests reach the code that launches them.
test-sanitized: env ## Run the C++ tests under ASan and UBSan
	$(BIN)/cmake --preset sanitize
	$(BIN)/cmake --build build/sanitize --target $(SANITIZED:%=%_tests)
	for each in $(SANITIZED); do seq 0 $$(($(JOBS) - 1)) | $(ON_LAVAPIPE) $(SANITIZERS) xargs -P $(JOBS) -I % \
	  env GTEST_TOTAL_SHARDS=$(JOBS) GTEST_SHARD_INDEX=% build/sanitize/tests/$${each}_tests \
	  --gtest_brief=1 --gtest_filter='-*/webgpu*:*/nvrtc' || exit; done

test-python: build artifacts-env
	$(BIN)/cmake --build $(BUILD) --target faulty_driver test_operators
	$(ON_LAVAPIPE) $(PYTHON) -m pytest -q --numprocesses $(JOBS) $(ARGS)

web-fixtures: env
	PYTHONPATH=tests/properties $(BIN)/python -m tests.web.fixtures $(WEB)/fixtures

test-web: build web-projects native-project chromium artifacts-env digits web-fixtures
	$(SANDERLING_ARTIFACTS_PYTHON) -m tests.training.ort_runs generate $(WEB)/fixtures/training
	PYTHONPATH=$(BUILD)/python:tests/contrib $(BIN)/python -m tests.web.language_cases $(WEB)/fixtures/language
	$(ON_LAVAPIPE) $(BIN)/node --test --test-concurrency=$(JOBS) --test-reporter=spec $(WEB_TESTS)

test-hosts: web-projects chromium web-fixtures $(CURDIR)/.env-hosts/.ready ## Run the npm package in Firefox, WebKitGTK, an extension, Deno and Bun
	scripts/find-program webkit2gtk-driver WebKitWebDriver && scripts/find-program xvfb xvfb-run
	scripts/install-project tests/hosts $(WEB)/hosts
	$(ON_LAVAPIPE) $(BIN)/node --test --test-reporter=spec $(ARGS) tests/hosts/hosts.test.mjs

test-all: export-env clients-env espeak ## The same, with the slow tests and the large models
	SANDERLING_SLOW_TESTS=1 $(MAKE) test ARGS="--all $(ARGS)"
	$(MAKE) test-shaders

test-languages: build wheel export-env $(CURDIR)/.env-languages/.ready ## Run ONNX Runtime's clients in other languages on our library
	$(ON_LAVAPIPE) $(PYTHON) -m pytest -q --languages tests/languages $(ARGS)

test-cuda-headers: $(CUDA)/.ready ## Check the CUDA provider's declarations against NVIDIA's headers
	SANDERLING_NVIDIA_HEADERS=$(CUDA)/nvidia/cu13/include:$(CUDA)/nvidia/cudnn/include \
	  $(BIN)/python -m pytest -q --noconftest tests/cuda

test-cuda: build-tests test-cuda-headers ## Run the CUDA provider's tests, on an NVIDIA GPU
	for each in api engine kernels training; do \
	  $(ON_CUDA) $(BUILD)/tests/$${each}_tests --gtest_brief=1 --gtest_filter='*/cuda' || exit; done
	$(ON_CUDA) VK_ADD_DRIVER_FILES=$(LAVAPIPE) PYTHONPATH=$(CURDIR)/$(BUILD)/python:$(CUDA) \
	  $(BIN)/python -m pytest -q --numprocesses $(JOBS) -k cuda --all tests/conformance tests/contrib \
	  tests/hardening/test_limits.py tests/training/test_halves.py tests/language tests/onnx tests/properties tests/python $(ARGS)

test-install: build wheel ## Use `cmake --install` and the wheel outside the build tree
	$(ON_LAVAPIPE) scripts/test-install $(BUILD)

test-git-install: env ## The same for `pip install git+file://`, which builds the last commit afresh
	$(ON_LAVAPIPE) scripts/test-install $(BUILD) git

PLATFORMS = $(or $(ARGS),arm windows macos standard dawn)
test-platforms: cross-env $(addprefix wheel-,$(filter arm windows,$(PLATFORMS))) ## Build for Arm, Windows, macOS and other WebGPU libraries
	for each in $(PLATFORMS); do $(ON_LAVAPIPE) JOBS=$(JOBS) scripts/test-platforms $$each || exit; done

test-shaders: build-tests web-projects build/naga/bin/naga $(CURDIR)/.env-windows/.ready ## Put the kernels' shaders through naga, DXC and Tint
	scripts/find-program wine
	rm -rf build/shaders && mkdir build/shaders
	SANDERLING_SAVE_SHADERS=$(CURDIR)/build/shaders $(ON_LAVAPIPE) $(BIN)/ctest --preset $(PRESET) --parallel $(JOBS) -R kernels
	$(ON_LAVAPIPE) $(BIN)/node --test --test-reporter=spec tests/platforms/shaders.test.mjs

test-threads: env ## Run many threads at once under TSan
	$(BIN)/cmake --preset threads
	$(BIN)/cmake --build build/threads --target api_tests
	$(ON_LAVAPIPE) $(SANITIZERS) build/threads/tests/api_tests --gtest_brief=1

fuzz: build ## Fuzz the model and checkpoint readers for FUZZ_SECONDS, by default an hour
	$(BIN)/cmake --preset fuzz
	$(BIN)/cmake --build build/fuzz --target model_fuzzer checkpoint_fuzzer
	PYTHONPATH=$(CURDIR)/$(BUILD)/python $(SANITIZERS) scripts/fuzz $(FUZZ_SECONDS) $(JOBS)

bench: build export-env $(CURDIR)/.env-peers/.ready $(if $(filter web,$(ARGS)),web-projects) ## Race ONNX Runtime, OpenVINO and llama.cpp
	VK_ADD_DRIVER_FILES=$(LAVAPIPE) $(PYTHON) -m bench $(ARGS)
	$(if $(ARGS),,$(PYTHON) -m bench.scaling && $(MAKE) bench-operators bench-serving bench-training)

bench-avx2: env ## The race of 8-bit models, as on a processor with AVX2 and nothing newer
	mkdir -p build && $(BIN)/gcc -O2 -shared -fPIC -Wl,-z,initfirst bench/only_avx2.c -o build/only_avx2.so
	$(MAKE) bench ARGS="--providers cpu --families int8 --preload build/only_avx2.so $(ARGS)"

bench-choices: build export-env ## On a GPU: the default provider, tuning, long prompts and GenAI
	$(PYTHON) -m bench.choices $(ARGS)
	$(if $(ARGS),,$(PYTHON) -m bench.genai)

bench-serving: build export-env ## Race ONNX Runtime with many threads on one session
	$(PYTHON) -m bench.serving $(ARGS)

bench-operators: build ## Race ONNX Runtime on single operators
	$(PYTHON) -m bench.operators $(ARGS)

bench-trees: build ## Race ONNX Runtime on tree ensembles
	$(PYTHON) -m bench.trees

bench-fronts: build web-projects npm-native ## Race ONNX Runtime's C API and its addon for Node
	$(BIN)/cmake --build $(BUILD) --target overhead
	scripts/install-project bench/node $(WEB)/addon $(TARBALL) dist/sanderling-linux-*.tgz
	$(PYTHON) -m bench.fronts $(BUILD)

bench-training: build export-env web-projects chromium trainees ## Race PyTorch and ORT Web 1.19
	$(PYTHON) -m bench.training $(ARGS)
	$(BIN)/node bench/web/race.mjs --parts training

bench-web: $(if $(ARGS),,bench-web-gpu) web-projects chromium export-env trainees ## Race onnxruntime-web in Chromium
	$(PYTHON) -m bench.web.models $(WEB)/bench
	$(BIN)/node bench/web/race.mjs $(ARGS)

bench-web-gpu: build web-projects chromium export-env ## The part of that on a real GPU, with wllama
	$(PYTHON) -m bench.web.gpu $(ARGS)

lint: build build/wasm/build.ninja node_modules/.ready ## Check formatting and types, and run the linters
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	cd wgpu && $(BIN)/cargo fmt --check && RUSTC_WORKSPACE_WRAPPER=$(BIN)/clippy-driver \
	  $(BIN)/cargo rustc --quiet --release --target-dir ../build/cargo --crate-type rlib -- --deny warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(JS_TOOLS)/prettier --check --log-level warn .
	$(JS_TOOLS)/tsc -p js && $(JS_TOOLS)/tsc -p examples
	$(JS_TOOLS)/eslint --max-warnings 0
	@JOBS=$(JOBS) scripts/tidy $(BUILD) $(filter-out $(WASM_FILES) tests/languages/%,$(filter %.cc,$(CXX_FILES)))
	@JOBS=$(JOBS) scripts/tidy build/wasm $(WASM_FILES)

format: node_modules/.ready ## Format all the code
	@$(BIN)/clang-format -i $(CXX_FILES)
	cd wgpu && $(BIN)/cargo fmt
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format
	$(JS_TOOLS)/prettier --write --log-level warn .

env: $(filter $(CURDIR)/.env/.ready,$(SANDERLING_ENV)/.ready) ## Make the environment in .env

web-env: $(filter $(CURDIR)/.env-web/.ready,$(SANDERLING_WEB_ENV)/.ready)

export-env: $(filter $(CURDIR)/.env-export/.ready,$(SANDERLING_EXPORT_PYTHON:/bin/python=/.ready))

artifacts-env: $(filter $(CURDIR)/.env-artifacts/.ready,$(SANDERLING_ARTIFACTS_PYTHON:/bin/python=/.ready))

clients-env: $(filter $(CURDIR)/.env-clients/.ready,$(SANDERLING_CLIENTS_PYTHON:/bin/python=/.ready))

cross-env: env $(CURDIR)/.env-cross/.ready build/miniz/CMakeLists.txt

$(CURDIR)/.env/.ready: environment.yml scripts/complete-env scripts/notices.mjs wgpu/Cargo.toml
	scripts/make-env .env environment.yml
	scripts/complete-env .env
	@touch $@

$(CURDIR)/.env-web/.ready: js/environment.yml
$(CURDIR)/.env-export/.ready: bench/environment.yml
$(CURDIR)/.env-artifacts/.ready: tests/training/environment.yml
$(CURDIR)/.env-clients/.ready: tests/clients/environment.yml
$(CURDIR)/.env-languages/.ready: tests/languages/environment.yml
$(CURDIR)/.env-hosts/.ready: tests/hosts/environment.yml
$(CURDIR)/.env-peers/.ready: bench/peers.yml
$(CURDIR)/.env-cross/.ready: cmake/cross-environment.yml
$(CURDIR)/.env-arm/.ready $(CURDIR)/.env-windows/.ready: cmake/cross-python.yml
$(CURDIR)/.env-arm/.ready: export CONDA_SUBDIR = linux-aarch64
$(CURDIR)/.env-windows/.ready: export CONDA_SUBDIR = win-64
$(CURDIR)/.env-%/.ready:
	scripts/make-env .env-$* $^
	@touch $@

# The command's one compiled dependency, as a third party has packed its source.
build/miniz/CMakeLists.txt: cmake/miniz.cmake | env
	mkdir -p $(@D) && cd $(@D) && tar -xzf $$($(BIN)/npm pack --silent miniz.c@3.1.0) --strip-components 1
	cp $< $@

# One release behind the naga in wgpu/, whose command is not published.
build/naga/bin/naga: | env
	$(BIN)/cargo install --quiet --debug --root build/naga naga-cli@30.0.1

# PyTorch brings NVIDIA's libraries with it.
$(CUDA)/.ready: | env
	$(BIN)/pip install --quiet --upgrade --target $(CUDA) torch==2.11.0 \
	  'nvidia-cuda-crt==13.0.*' 'nvidia-cuda-cccl==13.0.*'
	@touch $@

node_modules/.ready: package-lock.json | env
	$(BIN)/npm ci --no-audit --no-fund
	@touch $@

configure: env $(BUILD)/build.ninja

$(BUILD)/build.ninja: CMakePresets.json | env
	$(BIN)/cmake --preset $(PRESET)

build-tests: configure
	$(BIN)/cmake --build $(BUILD)

build/wasm/build.ninja: | env web-env
	emcmake $(BIN)/cmake -S js -B build/wasm -G Ninja -DSANDERLING_ENV=$(SANDERLING_ENV) \
	  -DCMAKE_CXX_COMPILER_LAUNCHER=$(BIN)/ccache -DCMAKE_EXPORT_COMPILE_COMMANDS=ON

wasm: build/wasm/build.ninja
	$(BIN)/cmake --build build/wasm

# One project with the packed package, and one with ONNX Runtime.
web-projects: npm
	scripts/install-project tests/web/project $(WEB)/project $(TARBALL)
	scripts/install-project bench/web $(WEB)/peer

native-project: npm npm-native
	scripts/install-project tests/web/native $(WEB)/native $(TARBALL) dist/sanderling-linux-*.tgz

# Before the tests, which would each start to install it.
chromium:
	@scripts/find-chromium

trainees: artifacts-env
	$(SANDERLING_ARTIFACTS_PYTHON) -m bench.web.trainees $(WEB)/trainees

digits: env
	$(BIN)/python examples/training/digits.py $(WEB)/digits

espeak:
	@scripts/find-program espeak-ng >/dev/null

clean: ## Remove the build folders, and keep the environments
	rm -rf build dist js/dist

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18
