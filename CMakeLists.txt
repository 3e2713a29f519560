cmake_minimum_required(VERSION 3.21)
project(pathep LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(all_levels generic avx2 avx512)
else()
  set(all_levels generic)
endif()
set(PATHEP_LEVELS "${all_levels}" CACHE STRING "Vector levels to build, one module each")
option(PATHEP_BENCHMARKS "Build the C++ microbenchmarks (needs Google Benchmark)" OFF)
option(PATHEP_TESTS "Build the C++ unit tests (needs GoogleTest)" OFF)
set(PATHEP_SANITIZE ""  CACHE STRING "Sanitizers to build with: address,undefined or thread")

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.metadata as m; print(m.distribution('cmeel-eigen').locate_file('cmeel.prefix'))"
  OUTPUT_VARIABLE eigen_prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
# NO_DEFAULT_PATH: a system Eigen must never stand in for the pinned one.
find_package(Eigen3 3.4 CONFIG REQUIRED PATHS "${eigen_prefix}" NO_DEFAULT_PATH)
if(PATHEP_BENCHMARKS)
  find_package(benchmark REQUIRED)
endif()
if(PATHEP_TESTS)
  find_package(GTest REQUIRED)
endif()

if(PATHEP_SANITIZE) # with Eigen's and the standard library's assertions too
  add_compile_options(-fsanitize=${PATHEP_SANITIZE} -fno-sanitize-recover=all -O1 -g1
                      -UNDEBUG -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${PATHEP_SANITIZE})
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/cpp/(bindings|probe)/")
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
file(GLOB benchmark_sources CONFIGURE_DEPENDS bench/cpp/*.cpp)
file(GLOB test_sources CONFIGURE_DEPENDS tests/cpp/*.cpp)

# With CMAKE_UNITY_BUILD, which pip sets, each folder is compiled as one file, in half the time.
# So names in anonymous namespaces must differ within a folder; only kSection is renamed.
set(CMAKE_UNITY_BUILD_UNIQUE_ID kSection)
foreach(source IN LISTS core_sources binding_sources benchmark_sources test_sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()

set(flags_generic "")
set(flags_avx2 -mavx2 -mfma)
# Eigen's fast square root, at this level only, gives 0 for a subnormal double and NaN for infinity.
set(flags_avx512 -mavx2 -mfma -mavx512f -mavx512dq -mavx512vl -mavx512bw -DEIGEN_FAST_MATH=0)

foreach(level IN LISTS PATHEP_LEVELS)
  add_library(core_${level} STATIC ${core_sources})
  target_include_directories(core_${level} PUBLIC cpp)
  target_link_libraries(core_${level} PUBLIC Eigen3::Eigen Threads::Threads)
  target_compile_options(core_${level} PUBLIC
    ${flags_${level}} -fno-math-errno -ffp-contract=fast -Wall -Wextra -Wno-missing-field-initializers
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>) # raised inside gcc 12's own intrinsics

  pybind11_add_module(_core_${level} NO_EXTRAS ${binding_sources})
  target_compile_definitions(_core_${level} PRIVATE PATHEP_MODULE=_core_${level})
  target_compile_options(_core_${level} PRIVATE -O1) # glue only; halves its compile time
  target_link_libraries(_core_${level} PRIVATE core_${level})
  set_target_properties(core_${level} _core_${level} PROPERTIES UNITY_BUILD_MODE GROUP)
  install(TARGETS _core_${level} DESTINATION pathep)

  if(PATHEP_BENCHMARKS)
    add_executable(microbenchmarks_${level} ${benchmark_sources})
    target_link_libraries(microbenchmarks_${level} PRIVATE core_${level} benchmark::benchmark_main)
    set_target_properties(microbenchmarks_${level} PROPERTIES UNITY_BUILD_MODE GROUP)
  endif()
  if(PATHEP_TESTS)
    add_executable(unit_tests_${level} ${test_sources})
    target_compile_options(unit_tests_${level} PRIVATE -O1)
    target_link_libraries(unit_tests_${level} PRIVATE core_${level} GTest::gtest_main)
    set_target_properties(unit_tests_${level} PROPERTIES UNITY_BUILD_MODE GROUP)
  endif()
endforeach()

Python_add_library(_probe MODULE WITH_SOABI cpp/probe/probe.cpp)
install(TARGETS _probe DESTINATION pathep)
