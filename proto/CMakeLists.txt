find_program(PROTOC_C protoc-c REQUIRED)
file(GLOB definitions CONFIGURE_DEPENDS *.proto)
foreach(definition ${definitions})
  get_filename_component(name ${definition} NAME_WE)
  list(APPEND generated ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb-c.c ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb-c.h)
endforeach()

add_custom_command(
  OUTPUT ${generated}
  COMMAND ${PROTOC_C} --c_out=${CMAKE_CURRENT_BINARY_DIR} -I${CMAKE_CURRENT_SOURCE_DIR} ${definitions}
  DEPENDS ${definitions})

add_library(stator_proto STATIC ${generated})
target_include_directories(stator_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(stator_proto PUBLIC PkgConfig::libprotobuf-c)
