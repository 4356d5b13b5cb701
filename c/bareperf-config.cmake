# find_package(bareperf) gives the targets bareperf::bareperf, which is shared, and bareperf::static.

get_filename_component(_bareperf_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET bareperf::bareperf)
  add_library(bareperf::bareperf SHARED IMPORTED)
  set_target_properties(bareperf::bareperf PROPERTIES
    IMPORTED_LOCATION "${_bareperf_prefix}/lib/@SONAME@"
    IMPORTED_SONAME "@SONAME@"
    INTERFACE_INCLUDE_DIRECTORIES "${_bareperf_prefix}/include")

  add_library(bareperf::static STATIC IMPORTED)
  set_target_properties(bareperf::static PROPERTIES
    IMPORTED_LOCATION "${_bareperf_prefix}/lib/libbareperf.a"
    INTERFACE_LINK_LIBRARIES "-pthread"
    INTERFACE_INCLUDE_DIRECTORIES "${_bareperf_prefix}/include")
endif()

unset(_bareperf_prefix)
