# A tree of our own with the shape of ClickHouse's. The prebuilt engine stands in for the rest of its code.
cmake_minimum_required(VERSION 3.25)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(Miniature CXX)
set(CMAKE_CXX_LINK_EXECUTABLE "${LINK_WITH_ENGINE} <TARGET> <OBJECTS> <LINK_LIBRARIES>")

add_subdirectory(src)

add_executable(clickhouse "${PREBUILT}/main.cpp" programs/register.cpp)
target_link_libraries(clickhouse PRIVATE clickhouse_aggregate_functions clickhouse_functions dbms)
set_target_properties(clickhouse PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
