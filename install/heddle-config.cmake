# What find_package(heddle) reads. It defines:
#
#   heddle::runtime    Loads and runs compiled files.
#   heddle::compiler   Also compiles and saves models.
#   heddle::heddle     The command.

if(TARGET heddle::runtime)
  return()
endif()

get_filename_component(_heddle_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)

add_library(heddle::runtime SHARED IMPORTED)
set_target_properties(heddle::runtime PROPERTIES
  IMPORTED_LOCATION "${_heddle_prefix}/lib/libheddle_runtime.so"
  IMPORTED_SONAME libheddle_runtime.so
  INTERFACE_INCLUDE_DIRECTORIES "${_heddle_prefix}/include")

add_library(heddle::compiler SHARED IMPORTED)
set_target_properties(heddle::compiler PROPERTIES
  IMPORTED_LOCATION "${_heddle_prefix}/lib/libheddle_compiler.so"
  IMPORTED_SONAME libheddle_compiler.so
  INTERFACE_LINK_LIBRARIES heddle::runtime)

add_executable(heddle::heddle IMPORTED)
set_target_properties(heddle::heddle PROPERTIES IMPORTED_LOCATION "${_heddle_prefix}/bin/heddle")

unset(_heddle_prefix)
