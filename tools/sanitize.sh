#!/usr/bin/env bash
# Builds one vector level with gcc's sanitizers, and runs the tests on it. The current environment
# must hold the test extra; the package installed there is left alone.
#
#   tools/sanitize.sh address,undefined [pytest's arguments]
#   tools/sanitize.sh thread -k thread
set -euo pipefail
cd "$(dirname "$0")/.."
sanitizers=${1:?give address,undefined or thread}
shift
folder="$PWD/build/sanitize-${sanitizers//,/-}"
level=$(python -c "import pathep; print(pathep.VECTOR_LEVEL)")
python -m pip install . --quiet --no-deps --upgrade --target "$folder/site" \
  -C build-dir="$folder/cmake" -C install.strip=false \
  -C cmake.define.PATHEP_LEVELS="$level" -C cmake.define.PATHEP_SANITIZE="$sanitizers"

# Python itself is not instrumented, so the runtime must be loaded first, and with it the C++
# library whose exceptions it intercepts. Python's own leaks at exit are not ours to find.
runtime=$([ "$sanitizers" = thread ] && echo libtsan.so || echo libasan.so)
LD_PRELOAD="$(g++ -print-file-name=$runtime) $(g++ -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1 \
  TSAN_OPTIONS=halt_on_error=1:die_after_fork=0 OPENBLAS_NUM_THREADS=1 PYTHONPATH="$folder/site" \
  "$(python -c 'import sys; print(sys.executable)')" -m pytest --capture=sys "$@"
