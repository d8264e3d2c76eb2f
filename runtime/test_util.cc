#include "runtime/test_util.h"

#include <utility>

namespace heddle::runtime {

Tensor Floats(std::vector<int64_t> shape, const std::vector<double>& values) {
  return Tensor::FromFloats(DType::kF32, std::move(shape), values);
}

SizeId AddConstantSize(Program& program, int64_t value) {
  program.sizes.push_back({.kind = Size::Kind::kConstant, .value = value});
  return static_cast<SizeId>(program.sizes.size() - 1);
}

SizeId AddSize(Program& program, Size::Kind kind, SizeId a, SizeId b) {
  program.sizes.push_back({.kind = kind, .operands = {a, b}});
  return static_cast<SizeId>(program.sizes.size() - 1);
}

BufferId AddBuffer(Program& program, const Buffer& buffer) {
  program.buffers.push_back(buffer);
  return static_cast<BufferId>(program.buffers.size() - 1);
}

BufferId AddInput(Program& program, std::string name, DType dtype, std::vector<NamedSize> shape) {
  const auto index = static_cast<int32_t>(program.inputs.size());
  const BufferId buffer = AddBuffer(program, {.kind = Buffer::Kind::kInput, .index = index});
  program.inputs.push_back({std::move(name), dtype, std::move(shape), buffer});
  return buffer;
}

Program ApplyTwice(Kernel kernel) {
  Program program;
  const SizeId n = AddSize(program, Size::Kind::kVariable);
  const SizeId bytes = AddSize(program, Size::Kind::kMul, n, AddConstantSize(program, 4));
  const BufferId x = AddInput(program, "x", DType::kF32, {{"n", n}});
  const BufferId once = AddBuffer(program, {.bytes = bytes, .first_use = 0, .last_use = 2});
  const BufferId y = AddBuffer(program, {.kind = Buffer::Kind::kDynamic, .bytes = bytes});
  program.outputs = {{"y", DType::kF32, {{"n", n}}, y}};
  program.kernels = {std::move(kernel)};
  program.code.resize(1);
  program.instructions = {
      Launch{0, {x, once}, {n}, n, bytes, "first", n},
      Allocate{y},
      Launch{0, {once, y}, {n}, n, bytes, "second", bytes},
  };
  return program;
}

}  // namespace heddle::runtime
