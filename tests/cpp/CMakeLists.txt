# Uses only Grid and Scan, which whoever links it supplies.
add_library(raysum_oracle STATIC footprint_oracle.cpp oracle.cpp)
target_link_libraries(raysum_oracle PUBLIC raysum_settings)

add_executable(raysum_tests
  arguments_test.cpp cone_test.cpp fbp_test.cpp footprint_cases.cpp footprint_refusal_test.cpp footprint_rows_test.cpp
  footprint_split_test.cpp footprint_test.cpp projector_test.cpp solver_test.cpp transpose_test.cpp)
target_link_libraries(raysum_tests PRIVATE raysum_oracle raysum_static GTest::gtest_main)
gtest_discover_tests(raysum_tests TEST_PREFIX cpp. TEST_FILTER -Gpu/* NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST)

# One process for all GPU cases, since each start of CUDA takes a while. They skip all together or not at all.
add_test(NAME cpp.gpu COMMAND raysum_tests --gtest_filter=Gpu/*)
set_tests_properties(cpp.gpu PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "No GPU\n.*PASSED  . 0 tests.\n.  SKIPPED")
