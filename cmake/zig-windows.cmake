# Builds for 64-bit Windows, there or from elsewhere, with the Clang and libc++ in PyPI's ziglang.
# The kernels need Clang's vector types, which Microsoft's compiler lacks.
if(NOT CMAKE_HOST_WIN32)
  set(CMAKE_SYSTEM_NAME Windows)
  set(CMAKE_SYSTEM_PROCESSOR AMD64)
endif()
find_program(ZIG zig PATH_SUFFIXES ziglang REQUIRED)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG)
set(CMAKE_CXX_COMPILER ${ZIG} c++ -target x86_64-windows-gnu)
set(CMAKE_CXX_ARCHIVE_CREATE "\"${ZIG}\" ar qcs <TARGET> <OBJECTS>")
set(CMAKE_CXX_ARCHIVE_FINISH "")
set(CMAKE_CXX_LINKER_DEPFILE_SUPPORTED OFF)
