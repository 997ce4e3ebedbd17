cmake_minimum_required(VERSION 3.24)
project(embed LANGUAGES CXX)

find_package(assay REQUIRED)
add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE assay::interpreter)
