cmake_minimum_required(VERSION 3.16)
project(classify C CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(heddle 0.1 REQUIRED)

# Compiles the model while building, and links only the runtime.
set(model "${PROJECT_SOURCE_DIR}/../digits/model.onnx")
add_custom_command(OUTPUT digits.heddle DEPENDS "${model}" VERBATIM
  COMMAND heddle::heddle compile "${model}" -o digits.heddle)
add_executable(classify classify.cc digits.heddle)
target_link_libraries(classify heddle::runtime)

# Compiles it while running.
add_executable(classify_in_c classify.c)
target_link_libraries(classify_in_c heddle::compiler)
