cmake_minimum_required(VERSION 3.25)
project(fastlogit LANGUAGES CXX)

option(FASTLOGIT_PYTHON "Build the extension modules" OFF)
option(FASTLOGIT_HARNESS "Build the C++ benchmark harness" ON)
option(FASTLOGIT_TESTS "Build the C++ tests, which need doctest" OFF)
option(CMAKE_UNITY_BUILD "Compile each folder as one unit" ON)
option(FASTLOGIT_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Hidden symbols keep one level's copy of an inline function out of another level's module.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

find_package(Threads REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)

# The core is built once for each level, and cpp/runtime/cpu.hpp checks for the same features.
set(levels baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  list(APPEND levels avx2 avx512)
  add_compile_definitions(FASTLOGIT_X86_LEVELS)
endif()
set(FASTLOGIT_LEVELS all CACHE STRING "Instruction sets to build: a list, all or native; or wide, for tests")
if(FASTLOGIT_LEVELS STREQUAL "native")
  get_directory_property(definitions COMPILE_DEFINITIONS)
  list(TRANSFORM definitions PREPEND -D)
  try_run(failed compiled SOURCE_FROM_CONTENT native.cpp [[
    #include <cstdio>
    #include "runtime/cpu.hpp"
    int main() { std::fputs(fastlogit::instruction_sets().back().c_str(), stdout); }
    ]] NO_CACHE CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${CMAKE_CURRENT_SOURCE_DIR}/cpp"
    COMPILE_DEFINITIONS ${definitions} RUN_OUTPUT_STDOUT_VARIABLE levels)
  if(failed OR NOT compiled)
    message(FATAL_ERROR "Cannot tell this processor's instruction set. Set FASTLOGIT_LEVELS.")
  endif()
elseif(NOT FASTLOGIT_LEVELS STREQUAL "all")
  set(levels ${FASTLOGIT_LEVELS})
endif()
message(STATUS "Instruction sets: ${levels}")
set(flags_avx2 -mavx2 -mfma -mbmi2)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512vl -mavx512dq -mavx512bw)
# For tests on any processor: AVX-512's widths, tiles and tails, on generic vectors.
set(flags_wide -DFASTLOGIT_WIDE_VECTORS -Wno-psabi -Og) # optimising these vectors takes minutes

add_compile_options(-Wall -Wextra -Werror=switch -fno-math-errno -ffp-contract=fast
                    $<$<BOOL:${FASTLOGIT_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # False alarms from GCC's own AVX-512 headers, and notes on vectors that never cross a library.
  add_compile_options(-Wno-maybe-uninitialized -Wno-uninitialized -Wno-free-nonheap-object -Wno-psabi)
endif()
if(MINGW)
  # Eigen takes Clang's ABI number for an old GCC's, and its workaround then fails with AVX-512.
  add_compile_options(-U__GXX_ABI_VERSION -D__GXX_ABI_VERSION=1004)
endif()

if(FASTLOGIT_PYTHON)
  if(FASTLOGIT_TARGET_PYTHON)
    # A Windows installation, which cannot be run from here to ask it.
    file(GLOB Python_LIBRARY ${FASTLOGIT_TARGET_PYTHON}/libs/python3??.lib)
    set(Python_LIBRARY ${Python_LIBRARY} CACHE FILEPATH "" FORCE)
    set(Python_INCLUDE_DIR ${FASTLOGIT_TARGET_PYTHON}/include CACHE PATH "" FORCE)
    set(PYBIND11_USE_CROSSCOMPILING ON)
    set(PYTHON_MODULE_EXTENSION $ENV{SETUPTOOLS_EXT_SUFFIX})
    find_package(Python 3.11 REQUIRED COMPONENTS Development.Module)
  else()
    find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  endif()
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_cpu NO_EXTRAS cpp/bindings/cpu.cpp)
  target_include_directories(_cpu PRIVATE cpp)
  install(TARGETS _cpu DESTINATION fastlogit)
  add_library(park OBJECT cpp/bindings/park.cpp)
  target_compile_options(park PRIVATE -fno-exceptions)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/bindings/[^/]*$")
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*_bindings.cpp cpp/bindings/module.cpp)
# A unity build compiles Eigen's templates once for each folder, not once for each file.
foreach(source IN LISTS core_sources binding_sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()

if(FASTLOGIT_TESTS)
  find_package(doctest REQUIRED)
  enable_testing()
  file(GLOB test_sources CONFIGURE_DEPENDS tests/cpp/*_test.cpp)
  set_source_files_properties(${test_sources} PROPERTIES UNITY_GROUP tests)
endif()

foreach(level IN LISTS levels)
  add_library(fastlogit_${level} STATIC ${core_sources})
  set_target_properties(fastlogit_${level} PROPERTIES UNITY_BUILD_MODE GROUP)
  target_include_directories(fastlogit_${level} PUBLIC cpp)
  target_compile_options(fastlogit_${level} PUBLIC ${flags_${level}})
  target_link_libraries(fastlogit_${level} PUBLIC Eigen3::Eigen Threads::Threads)

  if(FASTLOGIT_PYTHON)
    pybind11_add_module(_core_${level} NO_EXTRAS OPT_SIZE ${binding_sources})
    set_target_properties(_core_${level} PROPERTIES UNITY_BUILD_MODE GROUP)
    target_compile_definitions(_core_${level} PRIVATE FASTLOGIT_MODULE=_core_${level})
    target_link_libraries(_core_${level} PRIVATE fastlogit_${level} park)
    # The standard library's templates are exported whatever the preset says.
    target_link_options(_core_${level} PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-Bsymbolic>)
    install(TARGETS _core_${level} DESTINATION fastlogit)
  endif()

  if(FASTLOGIT_HARNESS)
    add_executable(harness_${level} bench/harness.cpp)
    target_link_libraries(harness_${level} PRIVATE fastlogit_${level})
  endif()

  if(FASTLOGIT_TESTS)
    add_executable(core_test_${level} tests/cpp/main.cpp ${test_sources})
    set_target_properties(core_test_${level} PROPERTIES UNITY_BUILD_MODE GROUP)
    target_link_libraries(core_test_${level} PRIVATE fastlogit_${level} doctest::doctest)
    # Each file is one layer's suite.
    foreach(source IN LISTS test_sources)
      cmake_path(GET source FILENAME file)
      string(REPLACE _test.cpp "" layer ${file})
      add_test(NAME ${level}.${layer} COMMAND core_test_${level} --source-file=*/${file})
    endforeach()
  endif()
endforeach()
