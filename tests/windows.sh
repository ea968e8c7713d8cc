#!/usr/bin/env bash
# Builds the Windows wheel and the C++ tests with Clang, and runs both suites under Wine.
# `make test-windows` calls it. It needs Debian's wine64 and doctest-dev, and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
work="$PWD/build/windows" python="$PWD/build/windows/python"
packages="$python/Lib/site-packages"
# Python gets its own C runtime, since Wine's lacks functions that NumPy needs.
export WINEPREFIX="$work/wine" WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree=;mshtml=;winedbg.exe="
for_windows() {
  pip install -q --upgrade --target "$packages" --platform win_amd64 --python-version 3.12 \
    --only-binary :all: "$@"
}

if [ ! -e "$work/installed" ]; then
  pip install -q "$(grep -o 'ziglang==[0-9.]*' pyproject.toml)"
  CONDA_OVERRIDE_WIN=10 micromamba create -y -q -p "$python" --platform win-64 -c conda-forge python=3.12
  rm "$python/DLLs/_wmi.pyd" # it hangs under Wine, and Python does without
  # polars needs this library, which Wine 8 lacks.
  echo 'int SystemFunction036(void*, unsigned long);
    __declspec(dllexport) int ProcessPrng(void* to, unsigned long long size) { return SystemFunction036(to, size); }' \
    >"$work/random.c"
  python -m ziglang cc -target x86_64-windows-gnu -shared -ladvapi32 "$work/random.c" -o "$python/bcryptprimitives.dll"
  # pip reads the conditions on requirements as this system does, so Windows' own are named.
  for_windows colorama tzdata $(python -c "
import tomllib
project = tomllib.load(open('pyproject.toml', 'rb'))['project']
extras = [project['optional-dependencies'][name] for name in 'formula plot progress dask test'.split()]
print(*(one for one in sum(extras, project['dependencies']) if 'fastlogit' not in one))")
  touch "$work/installed"
fi

# Only doctest's own folder, or this system's C library would be found beside it.
mkdir -p "$work/doctest/include" "$work/doctest/lib/cmake"
cp -r /usr/include/doctest "$work/doctest/include/"
cp -r /usr/lib/cmake/doctest "$work/doctest/lib/cmake/"
_PYTHON_HOST_PLATFORM=win-amd64 SETUPTOOLS_EXT_SUFFIX=.cp312-win_amd64.pyd \
  pip wheel -q --no-build-isolation --no-deps -w "$work/dist" . -C build-dir="$work/build" \
  -C cmake.toolchain-file=cmake/zig-windows.cmake -C wheel.tags=cp312-cp312-win_amd64 \
  -C install.strip=false -C "cmake.define.FASTLOGIT_LEVELS=${LEVELS:-all}" \
  -C cmake.define.FASTLOGIT_WERROR=ON -C cmake.define.FASTLOGIT_TESTS=ON \
  -C "cmake.define.FASTLOGIT_TARGET_PYTHON=$python" -C cmake.define.CMAKE_CROSSCOMPILING_EMULATOR=wine \
  -C "cmake.define.doctest_DIR=$work/doctest/lib/cmake/doctest"
for_windows --no-deps "$work"/dist/*.whl

export WINEPATH="$python;$python/Library/bin" PYTHONPATH=
export JOBLIB_MULTIPROCESSING=0 # under Wine its workers hang, even with scikit-learn's own estimators
wineboot --init </dev/null
# Under Wine, Python starts only if its streams are pipes.
windows_python() { wine "$python/python.exe" "$@" </dev/null 2>&1 | cat; }
levels="$(windows_python -c "from fastlogit import _core; print(*_core.available, sep='|', end='')")"
ctest --test-dir "$work/build" --output-on-failure -j 2 -R "^($levels)\."
# Under Wine, ONNX Runtime crashes whenever it raises an error, which that file makes it do.
windows_python -m pytest -n 2 -p no:cacheprovider --ignore tests/serving/test_stock.py "$@"
