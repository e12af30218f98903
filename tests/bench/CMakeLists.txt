# Only the benchmark needs nghttp2, so everything else builds without it.
pkg_check_modules(libnghttp2 QUIET IMPORTED_TARGET libnghttp2)
if(libnghttp2_FOUND)
  add_executable(stator-load main.c load.c latency.c dynamodb.c signer.c etcd.c)
  target_link_libraries(stator-load PRIVATE
    stator_io llhttp PkgConfig::libcrypto PkgConfig::libnghttp2 stator_warnings)
endif()
