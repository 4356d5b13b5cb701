cmake_minimum_required(VERSION 3.13)
project(user CXX)
set(CMAKE_CXX_STANDARD 11)
find_package(bareperf 0.1 REQUIRED)

add_executable(dynamic main.cpp)
target_link_libraries(dynamic bareperf::bareperf)

add_executable(static main.cpp)
target_link_libraries(static bareperf::static)
