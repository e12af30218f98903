cmake_minimum_required(VERSION 3.22)
project(stator VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

option(STATOR_TESTS "Build the tests and benchmarks" ON)
option(STATOR_WERROR "Treat warnings as errors" OFF)
option(STATOR_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(STATOR_FUZZ "Build the libFuzzer targets, with the sanitizers; needs clang" OFF)

add_compile_definitions(_GNU_SOURCE)
# For idle memory: each daemon loads only the libraries that it calls, and a short relocation table.
add_link_options(-Wl,--as-needed -Wl,-z,pack-relative-relocs)
if(STATOR_FUZZ)
  add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link)
  add_compile_definitions(STATOR_FUZZ)
endif()
if(STATOR_SANITIZE OR STATOR_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

# For our own code; generated and packaged sources are built as they come.
add_library(stator_warnings INTERFACE)
target_compile_options(stator_warnings INTERFACE
  -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2 -Wno-format-nonliteral
  -Wno-unused-parameter -Wvla
  $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes -Wstrict-prototypes>
  $<$<BOOL:${STATOR_WERROR}>:-Werror>)

find_package(PkgConfig REQUIRED)
foreach(library libuv libprotobuf-c lmdb libxxhash inih libbsd libcrypto libcurl simdjson libdeflate
    expat zlib libzstd libssl)
  pkg_check_modules(${library} REQUIRED IMPORTED_TARGET ${library})
endforeach()

# Debian 12 has llhttp only as C sources, in node-llhttp.
pkg_check_modules(libllhttp QUIET IMPORTED_TARGET libllhttp)
if(libllhttp_FOUND)
  add_library(llhttp ALIAS PkgConfig::libllhttp)
else()
  find_path(LLHTTP_SOURCES llhttp.c PATHS /usr/share/llhttp REQUIRED)
  find_path(LLHTTP_HEADERS llhttp.h PATHS /usr/share/include/llhttp REQUIRED)
  add_library(llhttp STATIC ${LLHTTP_SOURCES}/llhttp.c ${LLHTTP_SOURCES}/api.c ${LLHTTP_SOURCES}/http.c)
  target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_HEADERS})
endif()

add_subdirectory(proto)
add_subdirectory(src)
add_subdirectory(deploy)
if(STATOR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
