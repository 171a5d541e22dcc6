target_link_libraries(test_tracer PRIVATE mpisample_analysis)
target_include_directories(test_tracer PRIVATE ${PROJECT_SOURCE_DIR}/src)
