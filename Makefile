# Each target makes what it needs in .venv. It takes Python 3.11+ and a C++20 compiler.
PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
SOURCES := pyproject.toml CMakeLists.txt $(shell find cpp python -type f ! -name '*.pyc' ! -name '*.so')
# The instruction sets to build: native for this processor's best, all, or a list such as "avx2;avx512".
LEVELS ?= native
INSTALLED := .venv/installed-$(subst ;,-,$(LEVELS))
# The build tools are installed beside the package, so that the build folder can be reused.
INSTALL := $(BIN)/pip install --no-build-isolation -C build-dir=build/wheel \
	-C "cmake.define.FASTLOGIT_LEVELS=$(LEVELS)"
CONFIGURE := $(BIN)/cmake -G Ninja -DFASTLOGIT_WERROR=ON \
	-DCMAKE_PREFIX_PATH="$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')"

.PHONY: demo test test-core lint harness sanitize search search-sanitized

demo: $(INSTALLED)
	$(BIN)/python examples/demo.py

test: $(INSTALLED) .venv/test-tools
	$(BIN)/pytest -n 2

SEEDS ?= 0:3000
search: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python -m search $(SEEDS)

lint: .venv/test-tools
	$(BIN)/pip install -q ruff==0.17.8 mypy==2.5.0 clang-format==23.1.8 import-linter==2.18
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=python $(BIN)/lint-imports --no-cache
	find cpp bench tests -name '*.[ch]pp' | xargs $(BIN)/clang-format --dry-run -Werror

harness: .venv/build-tools
	$(CONFIGURE) -B build/harness "-DFASTLOGIT_LEVELS=$(LEVELS)"
	$(BIN)/cmake --build build/harness

# The C++ tests need doctest: Debian's doctest-dev, or doctest from Homebrew or conda-forge.
test-core: .venv/build-tools
	$(CONFIGURE) -B build/harness "-DFASTLOGIT_LEVELS=$(LEVELS)" -DFASTLOGIT_TESTS=ON
	$(BIN)/cmake --build build/harness
	$(BIN)/ctest --test-dir build/harness --output-on-failure -j 2

# Without NDEBUG, so that the core's invariants and Eigen's are checked too.
SANITIZERS ?= address,undefined
LEVEL ?= baseline
SANITIZED := $(CONFIGURE) -B build/sanitize -DCMAKE_BUILD_TYPE=None -DFASTLOGIT_LEVELS=$(LEVEL) \
	-DCMAKE_CXX_FLAGS="-O1 -g1 -D_GLIBCXX_ASSERTIONS -fsanitize=$(SANITIZERS) -fno-sanitize-recover=all"
sanitize: .venv/build-tools
	$(SANITIZED) -DFASTLOGIT_TESTS=ON
	$(BIN)/cmake --build build/sanitize --target core_test_$(LEVEL)
	$(BIN)/ctest --test-dir build/sanitize --output-on-failure -j 2

# Python itself is not sanitized, so the runtimes are loaded ahead of it, and its leaks are ignored.
search-sanitized: $(INSTALLED)
	$(SANITIZED) -DFASTLOGIT_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python
	$(BIN)/cmake --build build/sanitize --target _cpu _core_$(LEVEL)
	rm -rf build/sanitize/fastlogit && cp -r python/fastlogit build/sanitize/
	$(BIN)/cmake --install build/sanitize --prefix build/sanitize
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 FASTLOGIT_ISA=$(LEVEL) PYTHONPATH=build/sanitize:tests \
		$(BIN)/python -m search $(SEEDS)

.venv/build-tools: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q cmake ninja $$($(BIN)/python -c \
		'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"])')
	touch $@

$(INSTALLED): .venv/build-tools $(SOURCES)
	rm -f .venv/installed-*
	$(INSTALL) --verbose .
	touch $@

.venv/test-tools: .venv/build-tools | $(INSTALLED)
	$(INSTALL) -q ".[test]"
	touch $@
