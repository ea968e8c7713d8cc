# Each target makes what it needs in .venv. It takes Python 3.11+ and a C++20 compiler.
PYTHON ?= python3
# For another Python or compiler, name the environment and the builds apart: NAME=-clang.
VENV := .venv$(NAME)
BUILD := build$(NAME:-%=/%)
BIN := $(VENV)/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
SOURCES := pyproject.toml CMakeLists.txt $(shell find cpp python -type f ! -name '*.pyc' ! -name '*.so')
# The instruction sets to build: native for this processor's best, all, or a list such as "avx2;avx512".
LEVELS ?= native
INSTALLED := $(VENV)/installed-$(subst ;,-,$(LEVELS))
# The build tools are installed beside the package, so that the build folder can be reused.
INSTALL := $(BIN)/pip install --no-build-isolation -C build-dir=$(BUILD)/wheel \
	-C "cmake.define.FASTLOGIT_LEVELS=$(LEVELS)"
CONFIGURE := $(BIN)/cmake -G Ninja -DFASTLOGIT_WERROR=ON \
	-DCMAKE_PREFIX_PATH="$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')"

.PHONY: demo docs test test-core test-clang test-windows wheel lint harness sanitize search search-sanitized real-tables error-rates

demo: $(INSTALLED)
	$(BIN)/python examples/demo.py

test: $(INSTALLED) $(VENV)/test-tools
	tests/with-postgres $(BIN)/pytest -n 2

# With the standard library that macOS has. It needs Debian's clang-19, libc++-19-dev and libc++abi-19-dev.
test-clang:
	CXX=clang++-19 CXXFLAGS=-stdlib=libc++ $(MAKE) test-core test NAME=-clang

test-windows: $(VENV)/build-tools
	tests/windows.sh

# The Linux wheel, checked by auditwheel, and run where no compiler can be found.
wheel: $(VENV)/build-tools
	rm -rf $(BUILD)/release && $(BIN)/pip install -q auditwheel patchelf
	$(BIN)/pip wheel -q --no-deps --no-build-isolation -C build-dir=$(BUILD)/wheel \
		-C cmake.define.FASTLOGIT_LEVELS=all -w $(BUILD)/release .
	$(BIN)/auditwheel repair -w wheelhouse $(BUILD)/release/*.whl
	$(PYTHON) -m venv $(BUILD)/release/venv
	$(BUILD)/release/venv/bin/pip install -q --only-binary :all: $$(ls -t wheelhouse/*.whl | head -1)
	env -i PATH= $(BUILD)/release/venv/bin/python examples/demo.py

# The manual as a site with search, in build/site. A broken link fails it.
docs: $(INSTALLED)
	$(INSTALL) -q ".[docs]"
	$(BIN)/mkdocs build --strict

SEEDS ?= 0:3000
search: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python -m search $(SEEDS)

TABLES ?= 300
real-tables: $(INSTALLED) $(VENV)/test-tools
	OPENBLAS_NUM_THREADS=1 PYTHONPATH=tests $(BIN)/python -m real_tables --tables $(TABLES)

SAMPLES ?= 1000
error-rates: $(INSTALLED) $(VENV)/test-tools
	OPENBLAS_NUM_THREADS=1 PYTHONPATH=tests $(BIN)/python -m error_rates --samples $(SAMPLES)

lint: $(VENV)/test-tools
	$(BIN)/pip install -q ruff==0.17.8 mypy==2.5.0 clang-format==23.1.8 import-linter==2.18
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=python $(BIN)/lint-imports --no-cache
	find cpp bench tests -name '*.[ch]pp' | xargs $(BIN)/clang-format --dry-run -Werror

harness: $(VENV)/build-tools
	$(CONFIGURE) -B $(BUILD)/harness "-DFASTLOGIT_LEVELS=$(LEVELS)"
	$(BIN)/cmake --build $(BUILD)/harness

# The C++ tests need doctest: Debian's doctest-dev, or doctest from Homebrew or conda-forge.
test-core: $(VENV)/build-tools
	$(CONFIGURE) -B $(BUILD)/harness "-DFASTLOGIT_LEVELS=$(LEVELS)" -DFASTLOGIT_TESTS=ON
	$(BIN)/cmake --build $(BUILD)/harness
	$(BIN)/ctest --test-dir $(BUILD)/harness --output-on-failure -j 2

# Without NDEBUG, so that the core's invariants and Eigen's are checked too.
SANITIZERS ?= address,undefined
LEVEL ?= baseline
SANITIZED := $(CONFIGURE) -B $(BUILD)/sanitize -DCMAKE_BUILD_TYPE=None -DFASTLOGIT_LEVELS=$(LEVEL) \
	-DCMAKE_CXX_FLAGS="-O1 -g1 -D_GLIBCXX_ASSERTIONS -fsanitize=$(SANITIZERS) -fno-sanitize-recover=all"
sanitize: $(VENV)/build-tools
	$(SANITIZED) -DFASTLOGIT_TESTS=ON
	$(BIN)/cmake --build $(BUILD)/sanitize --target core_test_$(LEVEL)
	$(BIN)/ctest --test-dir $(BUILD)/sanitize --output-on-failure -j 2

# Python itself is not sanitized, so the runtimes are loaded ahead of it, and its leaks are ignored.
search-sanitized: $(INSTALLED)
	$(SANITIZED) -DFASTLOGIT_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python
	$(BIN)/cmake --build $(BUILD)/sanitize --target _cpu _core_$(LEVEL)
	rm -rf $(BUILD)/sanitize/fastlogit && cp -r python/fastlogit $(BUILD)/sanitize/
	$(BIN)/cmake --install $(BUILD)/sanitize --prefix $(BUILD)/sanitize
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 FASTLOGIT_ISA=$(LEVEL) PYTHONPATH=$(BUILD)/sanitize:tests \
		$(BIN)/python -m search $(SEEDS)

$(VENV)/build-tools: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")' \
		| $(BIN)/pip install -q cmake ninja -r /dev/stdin
	touch $@

$(INSTALLED): $(VENV)/build-tools $(SOURCES)
	rm -f $(VENV)/installed-*
	$(INSTALL) --verbose .
	touch $@

$(VENV)/test-tools: $(VENV)/build-tools | $(INSTALLED)
	$(INSTALL) -q ".[test,test-serving]"
	touch $@
