#!/usr/bin/env bash
# Builds one vector level with gcc's sanitizers, and runs the tests on it. The current environment
# must hold the test extra and the lint group; the package installed there is left alone. The build
# stays in build/, so a second run compiles only what has changed.
#
#   tools/sanitize.sh address,undefined [pytest's arguments]
#   tools/sanitize.sh thread -k thread
set -euo pipefail
cd "$(dirname "$0")/.."
sanitizers=${1:?give address,undefined or thread}
shift
folder="$PWD/build/sanitize-${sanitizers//,/-}"
python=$(python -c "import sys; print(sys.executable)")
cmake -S . -B "$folder/cmake" -G Ninja --log-level=WARNING -DCMAKE_UNITY_BUILD=ON \
  -DPython_EXECUTABLE="$python" -Dpybind11_DIR="$(python -m pybind11 --cmakedir)" \
  -DPATHEP_LEVELS="$(python -c "import pathep; print(pathep.VECTOR_LEVEL)")" \
  -DPATHEP_SANITIZE="$sanitizers"
cmake --build "$folder/cmake"
rm -rf "$folder/site" && mkdir "$folder/site" && cp -r python/pathep "$folder/site"
rm -f "$folder"/site/pathep/*.so && cp "$folder"/cmake/*.so "$folder/site/pathep"

# CasADi loads its plugins with RTLD_DEEPBIND, which the sanitizers refuse.
g++ -shared -fPIC -x c++ - -o "$folder/shallow_dlopen.so" <<'END'
#include <dlfcn.h>
void* dlopen(const char* path, int flags) noexcept {
  return reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"))(path, flags & ~RTLD_DEEPBIND);
}
END

# glibc frees an ended thread's thread_local values under a lock that the sanitizer cannot see.
echo race:_dl_deallocate_tls >"$folder/suppressions"

# Python itself is not instrumented, so the runtime must be preloaded, and with it the C++
# library whose exceptions it intercepts. Python's own leaks at exit are not ours to find.
runtime=$(g++ -print-file-name="$([ "$sanitizers" = thread ] && echo libtsan.so || echo libasan.so)")
LD_PRELOAD="$folder/shallow_dlopen.so $runtime $(g++ -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0 UBSAN_OPTIONS=print_stacktrace=1 \
  TSAN_OPTIONS="halt_on_error=1:die_after_fork=0:suppressions='$folder/suppressions'" \
  OPENBLAS_NUM_THREADS=1 PYTHONPATH="$folder/site" \
  "$python" -m pytest --capture=sys "$@"
