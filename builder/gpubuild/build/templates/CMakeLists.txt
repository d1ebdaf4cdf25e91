# Compiles the extension modules that extensions.json lists. Each module's flags are in response files,
# which CMake neither reorders nor interprets.
cmake_minimum_required(VERSION 3.19)
project(extensions LANGUAGES ${LANGUAGE})

set(CMAKE_${LANGUAGE}_FLAGS_RELEASE "")
set(CMAKE_SKIP_RPATH ON)

install(DIRECTORY site/ DESTINATION .)
if(EXISTS "${CMAKE_SOURCE_DIR}/data")
  install(DIRECTORY data/ DESTINATION "${SKBUILD_DATA_DIR}")
endif()

file(READ extensions.json extensions)
string(JSON count LENGTH "${extensions}")
math(EXPR last "${count} - 1")

foreach(index RANGE ${last})
  foreach(field IN ITEMS name folder suffix sources)
    string(JSON ${field} GET "${extensions}" ${index} ${field})
  endforeach()
  add_library(${name} MODULE ${sources})
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX "${suffix}")
  target_compile_options(${name} PRIVATE "@${CMAKE_SOURCE_DIR}/${name}.compile")
  # The link flags are passed as a library, because the libraries in them must come after the object files.
  target_link_libraries(${name} PRIVATE "-Wl,--as-needed @${CMAKE_SOURCE_DIR}/${name}.link")
  install(TARGETS ${name} LIBRARY DESTINATION "${folder}")
endforeach()
