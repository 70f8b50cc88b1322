# Each target installs what it needs into .venv, and builds into build/.
#
#   make run            five jobs on real data, on the GPU if there is one
#   make test           every test: on the CPU, in the kernel emulator, and on the GPU if there is one
#   make test-packages  the packaging tests of `make test`, on full and optimised builds
#   make lint           clang-format, clang-tidy, ruff and mypy
#   make wheel          a manylinux wheel in dist/, which needs micromamba
#   make bench          the benchmark, which needs a GPU and nvcc; options go in ARGS="..."

PYTHON ?= python3
JOBS ?= $(shell nproc)
VENV ?= .venv
VENV_FLAGS ?=
BUILD ?= build/release
CMAKE_FLAGS ?=
# A newer compiler's warnings should not stop a user, so only .ci/run makes them errors.
WERROR ?= OFF
# Quicker from clean. Turn it off in a build folder that you will rebuild often.
UNITY ?= ON

# The newest CUDA that the driver runs, or nothing if there is no GPU.
CUDA := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: \([0-9]*\).*/\1/p')
GPU_GROUP := $(if $(CUDA),cuda$(if $(filter 12,$(CUDA)),12,13))

export PATH := $(abspath $(VENV))/bin:$(PATH)
export PYTHONPATH := $(abspath $(BUILD))/python
export PYTHONPYCACHEPREFIX := $(abspath build)/caches/python
# Containers often set this, and each of the tests' processes would then compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE
export HYPOTHESIS_STORAGE_DIRECTORY := $(abspath build)/caches/hypothesis
export CUPY_CACHE_DIR := $(abspath build)/caches/cupy
export MONOFOLD_BUILD_DIR := $(abspath $(BUILD))

python := $(VENV)/bin/python
install := $(python) -m pip install --quiet --no-compile
pytest := $(python) -m pytest -q -n $(JOBS) --dist worksteal
# The emulator keeps a cache of its own, which the compile tests read.
on_device := env MONOFOLD_CACHE_DIR=$(abspath build)/caches/kernels
emulated := env -u MONOFOLD_CACHE_DIR tests/emulator/run $(BUILD)
reports := $(BUILD)/reports
manylinux := $(abspath build)/manylinux
find_nvrtc := from cuda import pathfinder; print(pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path)
cpp_files := $(shell find bench examples include python src tests -name '*.[ch]pp' -o -name '*.cc' -o -name '*.cu*')

.PHONY: run test test-library test-small-packages test-packages lint wheel bench package everything clean

run: package $(VENV)/run.installed
	$(on_device) $(python) examples/five_jobs.py

test: test-library test-small-packages
	@$(python) tests/skipped.py $(BUILD)

test-library: everything $(VENV)/test.installed
	$(on_device) MONOFOLD_NVRTC="$$($(python) -c '$(find_nvrtc)')" \
	  ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	$(on_device) $(pytest) --junitxml=$(reports)/python.xml tests/python
	$(emulated) $(pytest) --junitxml=$(reports)/emulated.xml --capture=sys tests/python
	$(pytest) --junitxml=$(reports)/compile.xml tests/compile

test-small-packages: everything $(VENV)/test.installed
	$(python) -m pytest -q --junitxml=$(reports)/packaging.xml tests/packaging

test-packages: package $(VENV)/test.installed
	MONOFOLD_FULL_PACKAGES=1 $(python) -m pytest -q -s tests/packaging

lint: $(BUILD)/build.ninja $(VENV)/lint.installed
	clang-format --dry-run --Werror $(cpp_files)
	ruff check
	ruff format --check
	$(python) -m mypy
	$(python) tests/lint/tidy.py $(BUILD) $(JOBS)

# The C++ library is linked in, since the systems that have glibc 2.28 have too old a one.
wheel: $(VENV)/wheel.installed $(manylinux)/installed
	rm -rf build/wheel
	CXX=$(manylinux)/bin/x86_64-conda-linux-gnu-g++ LDFLAGS=-static-libstdc++ \
	  CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(python) -m pip wheel --no-deps --wheel-dir build/wheel .
	auditwheel repair --plat manylinux_2_28_x86_64 --wheel-dir dist build/wheel/*.whl

bench: package $(VENV)/bench.installed
	$(on_device) $(python) -m bench.draw $(ARGS)

clean:
	rm -rf build $(VENV)

package: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS) --target _core

everything: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS)

$(BUILD)/build.ninja: | $(VENV)/build.installed
	cmake -S . -B $(BUILD) -G Ninja -DMONOFOLD_DEVELOP=ON -DMONOFOLD_PYTHON=ON \
	  -DPython_EXECUTABLE=$(abspath $(python)) -DMONOFOLD_WERROR=$(WERROR) \
	  -DMONOFOLD_UNITY=$(UNITY) $(CMAKE_FLAGS)

# GCC's specs file would write this folder into the module's search path.
$(manylinux)/installed:
	micromamba create --yes --quiet --prefix $(@D) --channel conda-forge \
	  gxx_impl_linux-64=12 sysroot_linux-64=2.28
	rm $(@D)/lib/gcc/*/*/specs
	touch $@

# These form a chain, so that two installations never run at once.
$(VENV)/build.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV_FLAGS) $(VENV)
	$(install) 'pip>=25.1'
	$(install) --group build
	touch $@

$(VENV)/run.installed: $(VENV)/build.installed
	$(install) --group run $(if $(CUDA),--group $(GPU_GROUP))
	touch $@

$(VENV)/test.installed: $(VENV)/run.installed
	$(install) --group test --group wheel $(if $(CUDA),,--group no-gpu)
	touch $@

$(VENV)/lint.installed: $(VENV)/test.installed
	$(install) --group lint
	touch $@

$(VENV)/wheel.installed: $(VENV)/build.installed
	$(install) --group wheel
	touch $@

$(VENV)/bench.installed: $(VENV)/run.installed
	$(if $(CUDA),,$(error The benchmark needs an NVIDIA GPU))
	$(install) --group bench 'jax[$(GPU_GROUP)]'
	touch $@
