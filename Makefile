# make demo       project and reconstruct a phantom, and save demo.png
# make test       build everything and run the C++ and Python tests
# make lint       check formatting, clang-tidy, ruff and mypy; `make format` fixes the formatting
# make gpu-check  build offline, run all tests with the GPU required, then compute-sanitizer
# docs/building.md describes the variables.
PYTHON ?= python3
PRESET ?= release
JOBS ?= $(shell nproc)
VENV ?= .venv
GTEST_URL ?= https://github.com/google/googletest

BUILD := build/$(PRESET)
GPU_BUILD := build/native
IN_VENV := PATH="$(abspath $(VENV))/bin:$$PATH"
SOURCES = $(wildcard $(shell git ls-files -co --exclude-standard '*.c' '*.cpp' '*.hpp' '*.cu' '*.cuh'))
SANITIZERS := gpu-memcheck gpu-racecheck gpu-initcheck gpu-synccheck
WORKERS ?= $(shell echo $$(($(JOBS) < 8 ? $(JOBS) : 8)))
# A filter could leave a shard without tests, which the sanitizer takes for an error.
SHARDS ?= $(if $(GTEST_FLAGS),1,$(shell echo $$((($(JOBS) + 3) / 4))))
SANITIZER_JOBS := $(foreach shard,$(shell seq $(SHARDS)),$(addsuffix .$(shard),$(SANITIZERS))) gpu-memcheck-contract

ifneq ($(shell command -v ccache),)
export CMAKE_CXX_COMPILER_LAUNCHER ?= ccache
export CMAKE_CUDA_COMPILER_LAUNCHER ?= ccache
endif

# $(call need,COMMAND,MESSAGE) stops with the message unless the command succeeds.
need = $(1) >/dev/null 2>&1 || { echo "$(strip $(2))" >&2; exit 1; }
has_header = printf '\043include <%s>\n' $(1) | $(CXX) -std=c++20 -E -x c++ -

# $(call pytest,PYTHON,BUILD_FOLDER,OPTIONS). Status 5 says that no test was left, which PYTEST_FLAGS may cause.
pytest = PYTHONPATH="$(abspath $(2))/python$${PYTHONPATH:+:$$PYTHONPATH}" $(1) -m pytest -q $(3) $(PYTEST_FLAGS) \
  $(if $(PYTEST_FLAGS),|| test $$? = 5)
pytest_shared = $(call pytest,$(1),$(2),-m 'not exclusive' $$($(1) -c 'import xdist' 2>/dev/null && echo " -n $(WORKERS)"))
pytest_exclusive = $(call pytest,$(1),$(2),-m exclusive)

# $(call side_by_side,TARGETS) runs them all at once on the finished GPU build, and prints the output of each whole.
side_by_side = $(MAKE) --no-print-directory --keep-going --jobs --output-sync --assume-old=gpu-build PARALLEL=1 $(1)
timed = start=$$(date +%s); $(1); status=$$?; echo "$@: $$(($$(date +%s) - start)) s"; exit $$status

# GoogleTest is the installed one, or else built from source.
ifeq ($(origin GTEST_SOURCE),undefined)
GTEST_SOURCE := $(shell $(call has_header,gtest/gtest.h) >/dev/null 2>&1 || echo build/googletest)
endif
GTEST_FLAG := -DRAYSUM_GTEST_SOURCE="$(abspath $(GTEST_SOURCE))"
need_gtest = $(call need,test -z "$(GTEST_SOURCE)" -o -f "$(GTEST_SOURCE)/CMakeLists.txt", \
  $(GTEST_SOURCE) does not hold the source of GoogleTest. Install it or pass its source as GTEST_SOURCE=folder.)

ifndef PARALLEL
.NOTPARALLEL:
endif
.PHONY: help demo test build configure lint lint-format lint-tidy lint-python format clean compiler \
  gpu-check gpu-build gpu-test gpu-ctest gpu-pytest gpu-sanitize $(SANITIZERS) $(SANITIZER_JOBS) \
  gpu-ctest-shared gpu-ctest-exclusive gpu-pytest-shared gpu-pytest-exclusive

help:
	@sed -n '1,5s/^# //p' Makefile

# Set-up

compiler:
	@$(call need,$(call has_header,span), \
	  Raysum needs a C++20 compiler: GCC 12 or later. On Debian or Ubuntu: sudo apt install g++)

$(VENV)/installed.txt: requirements-dev.txt
	@$(call need,$(PYTHON) -c 'import ensurepip; import sys; sys.exit(sys.hexversion < 0x030A0000)', \
	  Raysum needs Python 3.10 or later with venv. On Debian or Ubuntu: sudo apt install python3-venv python3-dev)
	@$(call need,test -f "$$($(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h", \
	  Raysum needs the headers of Python. On Debian or Ubuntu: sudo apt install python3-dev)
	test -x $(VENV)/bin/python || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	@# CMake and Ninja come from pip only where the system's cannot read the presets, or are missing.
	@($(IN_VENV); cmake --list-presets && ninja --version) >/dev/null 2>&1 || \
	  $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check 'cmake>=3.25' ninja
	cp $< $@

build/googletest:
	@echo "GoogleTest is not installed, so its source is fetched into $@."
	@$(call need,git clone --depth 1 --branch v1.15.2 $(GTEST_URL) $@, \
	  That failed. Install GoogleTest (sudo apt install libgtest-dev) or pass its source as GTEST_SOURCE=folder.)

# Building and testing

CONFIGURE = $(IN_VENV) cmake --preset $(PRESET) -DPython_EXECUTABLE="$(abspath $(VENV))/bin/python" $(CMAKE_FLAGS)

demo: compiler $(VENV)/installed.txt
	$(CONFIGURE) -DRAYSUM_TESTS=OFF
	$(IN_VENV) cmake --build $(BUILD) -j $(JOBS) --target raysum_python
	PYTHONPATH=$(BUILD)/python $(VENV)/bin/python -m raysum demo --force

configure: compiler $(VENV)/installed.txt $(filter build/googletest,$(GTEST_SOURCE))
	@$(need_gtest)
	$(CONFIGURE) $(GTEST_FLAG)

build: configure
	$(IN_VENV) cmake --build $(BUILD) -j $(JOBS)

test: build
	$(IN_VENV) ctest --preset $(PRESET) -j $(JOBS) $(CTEST_FLAGS)
	$(call pytest_shared,$(VENV)/bin/python,$(BUILD))
	$(call pytest_exclusive,$(VENV)/bin/python,$(BUILD))

clean:
	rm -rf build demo.png

# Style

lint: lint-format lint-python lint-tidy

lint-format:
	@$(call need,clang-format --version,This needs clang-format 14. On Debian: sudo apt install clang-format)
	@clang-format --dry-run --Werror $(or $(SOURCES),$(error git lists no sources here))

lint-python: $(VENV)/installed.txt
	$(VENV)/bin/python -m ruff check
	$(VENV)/bin/python -m ruff format --check
	$(VENV)/bin/python -m mypy

lint-tidy: configure
	@$(call need,clang-tidy --version,This needs clang-tidy 14. On Debian: sudo apt install clang-tidy)
	$(VENV)/bin/python .ci/clang_tidy.py $(BUILD) --jobs $(JOBS)

format: $(VENV)/installed.txt
	@clang-format -i $(or $(SOURCES),$(error git lists no sources here))
	$(VENV)/bin/python -m ruff format

# On a GPU. These use the tools that are installed, and fetch nothing.

gpu-%: export RAYSUM_REQUIRE_GPU = 1

gpu-build: compiler
	@$(need_gtest)
	cmake --preset native -DPython_EXECUTABLE="$$($(PYTHON) -c 'import sys; print(sys.executable)')" \
	  $(GTEST_FLAG) $(CMAKE_FLAGS)
	cmake --build $(GPU_BUILD) -j $(JOBS)

# What can share the GPU runs at once, and the rest after it. Whatever had to be left out is repeated at the end.
gpu-check: SHELL := bash
gpu-check: gpu-build
	@+set -o pipefail; ( \
	  $(call side_by_side,gpu-pytest-shared gpu-ctest-shared $(SANITIZER_JOBS)); shared=$$?; \
	  $(MAKE) --no-print-directory --keep-going --assume-old=gpu-build gpu-pytest-exclusive gpu-ctest-exclusive && \
	  exit $$shared) 2>&1 | tee $(GPU_BUILD)/gpu-check.log; \
	status=$$?; echo; grep -o -e 'NOT CHECKED: .*' -e '\*\*\* \[.*' $(GPU_BUILD)/gpu-check.log; exit $$status

gpu-test: gpu-ctest gpu-pytest
gpu-ctest: gpu-ctest-shared gpu-ctest-exclusive
gpu-pytest: gpu-pytest-shared gpu-pytest-exclusive

gpu_ctest = ctest --preset native $(if $(CTEST_FLAGS),--no-tests=ignore) $(1) $(CTEST_FLAGS)

gpu-ctest-shared: gpu-build
	@$(call timed,$(call gpu_ctest,-LE exclusive -j $(WORKERS)))

gpu-ctest-exclusive: gpu-build
	@$(call timed,GTEST_BRIEF=1 $(call gpu_ctest,-L exclusive --verbose))

gpu-pytest-shared: gpu-build
	@$(call timed,$(call pytest_shared,$(PYTHON),$(GPU_BUILD)))

gpu-pytest-exclusive: gpu-build
	@$(call timed,$(call pytest_exclusive,$(PYTHON),$(GPU_BUILD)))

gpu-sanitize $(SANITIZERS): gpu-build
	@+$(call side_by_side,$(filter $(if $(filter gpu-sanitize,$@),%,$@%),$(SANITIZER_JOBS)))

# Each instance of the sanitizer may take a port, and by default it tries only ten.
SANITIZE = compute-sanitizer --error-exitcode 1 --max-connections $(words $(SANITIZER_JOBS) $(SANITIZER_JOBS))

# gpu-TOOL.SHARD.
$(filter-out gpu-memcheck-contract,$(SANITIZER_JOBS)): gpu-%: gpu-build
	@$(call timed,GTEST_TOTAL_SHARDS=$(SHARDS) GTEST_SHARD_INDEX=$$(($(subst .,,$(suffix $*)) - 1)) \
	  $(SANITIZE) --tool $(basename $*) $(GPU_BUILD)/tests/kernels/raysum_kernel_gpu_tests --gtest_brief=1 $(GTEST_FLAGS))

gpu-memcheck-contract: gpu-build
	@$(call timed,$(SANITIZE) --report-api-errors no \
	  $(GPU_BUILD)/tests/runtime/raysum_runtime_gpu_tests --gtest_brief=1 --gtest_filter='Contract.*:*Preparing*')
