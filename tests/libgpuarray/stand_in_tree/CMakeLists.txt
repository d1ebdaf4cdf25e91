# A stand-in for libgpuarray's project, with the quirks that are known of it. The test adds conda-forge's
# static library, headers, Python files and generated C.

# CMake 4 refuses each of these two lines.
cmake_minimum_required(VERSION 3.0)
cmake_policy(SET CMP0063 OLD)
project(stand_in C)
set(SOVERSION 3 CACHE STRING "")
# Its own flags come after the user's.
string(APPEND CMAKE_C_FLAGS " -std=gnu89 -Wall -Werror=format-security")

# It writes into its own source tree, both when configured and when built.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/lib)
file(WRITE ${CMAKE_SOURCE_DIR}/src/greeting.txt "${GREETING}")
file(WRITE ${CMAKE_SOURCE_DIR}/src/gpuarray/abi_version.h "#define GPUARRAY_ABI_VERSION ${SOVERSION}000\n")
# Both libraries depend on this file, whose rule runs a bare `python` that must have mako.
add_custom_command(OUTPUT ${CMAKE_SOURCE_DIR}/src/generated.c COMMAND python generate.py
                   DEPENDS src/generate.py WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/src)

add_library(gpuarray SHARED src/generated.c)
target_link_libraries(gpuarray PRIVATE -Wl,--version-script=${CMAKE_SOURCE_DIR}/src/exports.map
                      -Wl,--whole-archive ${CMAKE_SOURCE_DIR}/src/objects.a -Wl,--no-whole-archive dl)
set_target_properties(gpuarray PROPERTIES SOVERSION ${SOVERSION} VERSION ${SOVERSION}.0 C_VISIBILITY_PRESET hidden)
add_library(gpuarray-static STATIC src/generated.c)
install(TARGETS gpuarray gpuarray-static LIBRARY DESTINATION lib ARCHIVE DESTINATION lib)
install(DIRECTORY src/gpuarray DESTINATION include)

# The tests are part of `all`. Some need a device, and with MPI come two that need several GPUs.
find_package(PkgConfig)
pkg_check_modules(CHECK check)
if(CHECK_FOUND)
  enable_testing()
  add_executable(check_types src/check_types.c)
  target_include_directories(check_types PRIVATE src)
  target_link_libraries(check_types gpuarray ${CHECK_LDFLAGS})
  foreach(name types util util_integerfactoring error)
    add_test(test_${name} check_types)
  endforeach()
  foreach(name array blas buffer elemwise reduction)
    add_test(test_${name} printenv GPUARRAY_TEST_DEVICE)
  endforeach()
  if(NOT CMAKE_DISABLE_FIND_PACKAGE_MPI)
    add_test(test_collectives false)
    add_test(test_buffer_collectives false)
  endif()
endif()
