# Leaves an importable package in this build folder. A wheel takes the extension from here and the rest from the source.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(pybind11 CONFIG REQUIRED HINTS ${pybind11_hint})
if(pybind11_VERSION VERSION_LESS 2.12)
  message(FATAL_ERROR "Raysum needs pybind11 2.12 or later, but found ${pybind11_VERSION} in ${pybind11_DIR}")
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/raysum)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/raysum
  raysum/*.py raysum/*.pyi raysum/py.typed)
foreach(source IN LISTS sources)
  add_custom_command(OUTPUT ${package}/${source} DEPENDS raysum/${source}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/raysum/${source} ${package}/${source})
endforeach()
list(TRANSFORM sources PREPEND ${package}/)
add_custom_target(raysum_python_files DEPENDS ${sources})

pybind11_add_module(raysum_python MODULE NO_EXTRAS
  glue/device_memory.cpp glue/geometry.cpp glue/gradients.cpp glue/linear_map.cpp glue/module.cpp glue/prepare.cpp
  glue/ranks.cpp glue/solvers.cpp glue/xla_handler.cpp)
add_dependencies(raysum_python raysum_python_files)
target_compile_definitions(raysum_python PRIVATE RAYSUM_VERSION="${PROJECT_VERSION}")
target_compile_options(raysum_python PRIVATE $<$<CONFIG:Release>:-O1>)  # it only converts arguments
target_link_libraries(raysum_python PRIVATE raysum_static)
target_link_options(raysum_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(raysum_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  install(TARGETS raysum_python LIBRARY DESTINATION raysum COMPONENT python)
endif()
