# Leaves the folder for MATLAB's or Octave's path in this build folder, as `toolbox`.
if(NOT RAYSUM_MATLAB MATCHES "^(AUTO|ON|MATLAB|OCTAVE)$")
  message(FATAL_ERROR "RAYSUM_MATLAB is ${RAYSUM_MATLAB}, but must be AUTO, ON, MATLAB, OCTAVE or OFF")
endif()
if(NOT RAYSUM_MATLAB STREQUAL "OCTAVE")
  find_package(Matlab QUIET)
endif()
if(NOT Matlab_FOUND AND NOT RAYSUM_MATLAB STREQUAL "MATLAB")
  find_program(OCTAVE_CONFIG octave-config)
endif()

set(toolbox ${CMAKE_CURRENT_BINARY_DIR}/toolbox)
set(gateway arrays boundary commands files geometry operators prepare projectors results solvers value)
list(TRANSFORM gateway REPLACE ".+" "gateway/\\0.cpp")

if(Matlab_FOUND)
  message(STATUS "Building the MEX gateway for MATLAB in ${Matlab_ROOT_DIR}")
  matlab_add_mex(NAME raysum_matlab MODULE SRC ${gateway} OUTPUT_NAME raysum_mex LINK_TO raysum_static)
  target_link_options(raysum_matlab PRIVATE -static-libstdc++)  # MATLAB loads its own, which may be too old
elseif(OCTAVE_CONFIG AND NOT RAYSUM_MATLAB STREQUAL "MATLAB")
  execute_process(COMMAND ${OCTAVE_CONFIG} -p OCTINCLUDEDIR
    OUTPUT_VARIABLE octave_headers OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  message(STATUS "Building the MEX gateway for Octave, with ${octave_headers}")
  # Nothing of Octave is linked: it supplies the MEX functions when it loads the file.
  function(raysum_add_octave_mex target name)
    add_library(${target} MODULE ${ARGN})
    target_include_directories(${target} SYSTEM PRIVATE ${octave_headers})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} PREFIX "" SUFFIX .mex)
  endfunction()
  raysum_add_octave_mex(raysum_matlab raysum_mex ${gateway})
  target_link_libraries(raysum_matlab PRIVATE raysum_static)
  if(RAYSUM_TESTS)
    raysum_add_octave_mex(raysum_matlab_faults raysum_faults gateway/boundary.cpp ../tests/matlab/faults.cpp)
    target_link_libraries(raysum_matlab_faults PRIVATE raysum_settings)
    add_dependencies(raysum_matlab raysum_matlab_faults)
  endif()
elseif(RAYSUM_MATLAB STREQUAL "AUTO")
  message(STATUS "Neither MATLAB nor Octave's headers were found, so the MEX gateway is left out")
  return()
else()
  message(FATAL_ERROR "RAYSUM_MATLAB is ${RAYSUM_MATLAB}, but that was not found. "
    "For MATLAB set Matlab_ROOT_DIR. For Octave on Debian or Ubuntu: sudo apt install octave-dev")
endif()

target_compile_options(raysum_matlab PRIVATE $<$<CONFIG:Release>:-O1>)  # it only converts arguments
# `clear` must not unmap the file: the CUDA runtime and the threads' own data outlive it.
target_link_options(raysum_matlab PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
set_target_properties(raysum_matlab PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${toolbox})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.m)
foreach(source IN LISTS sources)
  add_custom_command(OUTPUT ${toolbox}/${source} DEPENDS ${source}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${toolbox}/${source})
endforeach()
list(TRANSFORM sources PREPEND ${toolbox}/)
add_custom_target(raysum_matlab_files DEPENDS ${sources})
add_dependencies(raysum_matlab raysum_matlab_files)

include(GNUInstallDirs)
install(TARGETS raysum_matlab LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/raysum/matlab COMPONENT matlab)
install(DIRECTORY +raysum astra DESTINATION ${CMAKE_INSTALL_LIBDIR}/raysum/matlab COMPONENT matlab)
