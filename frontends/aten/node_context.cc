#include "frontends/aten/node_context.h"

namespace heddle::frontend::aten {
namespace {

[[noreturn]] void Refuse(std::string_view name) {
  throw FailedTerm{Unsupported("this form of the argument \"", name, "\" is not supported")};
}

template <typename T>
const T& As(const Argument& argument, std::string_view name) {
  const T* value = std::get_if<T>(&argument.value);
  if (value == nullptr) Refuse(name);
  return *value;
}

template <typename T>
T Known(const std::optional<T>& value, std::string_view name) {
  if (!value) Refuse(name);
  return *value;
}

Expr AsSize(const Argument& argument, std::string_view name) {
  const Expr& size = As<Expr>(argument, name);
  if (size.dtype() != DType::kI64) Refuse(name);
  return size;
}

int FromFront(int64_t axis, int rank, std::string_view name) {
  if (axis < -rank || axis >= rank) Refuse(name);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace

const ir::Type& NodeContext::type() const {
  if (!wants(0)) throw FailedTerm{Unsupported("its first result must be used")};
  return *results_[0];
}

const Argument& NodeContext::Find(std::string_view name) const {
  if (!Has(name)) Refuse(name);
  return arguments_.at(name);
}

bool NodeContext::Has(std::string_view name) const {
  const auto found = arguments_.find(name);
  return found != arguments_.end() && !std::holds_alternative<std::monostate>(found->second.value);
}

bool NodeContext::Is(std::string_view name, double number) const {
  const Expr* value = Has(name) ? std::get_if<Expr>(&Find(name).value) : nullptr;
  return value != nullptr && ir::Cast(DType::kF64, *value).AsFloat() == number;
}

const Term& NodeContext::input(std::string_view name, int least_rank) const {
  const Term& x = As<Term>(Find(name), name);
  if (x.rank() < least_rank) Refuse(name);
  return x;
}

std::vector<std::optional<Term>> NodeContext::inputs(std::string_view name) const {
  std::vector<std::optional<Term>> tensors;
  for (const Argument& item : As<Argument::List>(Find(name), name)) {
    tensors.emplace_back();
    if (!std::holds_alternative<std::monostate>(item.value)) tensors.back() = As<Term>(item, name);
  }
  return tensors;
}

Term NodeContext::Operand(std::string_view name, DType dtype) const {
  if (const Term* x = std::get_if<Term>(&Find(name).value)) return x->As(dtype);
  const Expr& number = As<Expr>(Find(name), name);
  const Expr cast = ir::Cast(dtype, number);
  if (const std::optional<double> real = cast.AsFloat()) return emitter_.Scalar(dtype, *real);
  if (const std::optional<int64_t> whole = cast.AsInt()) {
    return emitter_.Constant(Tensor::FromInts(dtype, {}, Ints{*whole}));
  }
  if (number.dtype() == DType::kI64) return emitter_.Size(number).As(dtype);
  return Compute({emitter_.Size(0)}, {}, [&](TeInputs, te::Indices) { return cast; });
}

Term NodeContext::Scaled(const Term& x, std::string_view name) const {
  return Is(name, 1) ? x : x * Operand(name, x.dtype());
}

Expr NodeContext::Size(std::string_view name) const { return AsSize(Find(name), name); }

Exprs NodeContext::Sizes(std::string_view name) const {
  if (std::holds_alternative<Expr>(Find(name).value)) return {Size(name)};
  Exprs sizes;
  for (const Argument& item : As<Argument::List>(Find(name), name)) {
    sizes.push_back(AsSize(item, name));
  }
  return sizes;
}

int64_t NodeContext::Int(std::string_view name) const { return Known(Size(name).AsInt(), name); }

Ints NodeContext::IntList(std::string_view name) const {
  return Known(AsConstants(Sizes(name)), name);
}

double NodeContext::Float(std::string_view name) const {
  return Known(ir::Cast(DType::kF64, As<Expr>(Find(name), name)).AsFloat(), name);
}

const std::string& NodeContext::String(std::string_view name) const {
  return As<std::string>(Find(name), name);
}

int NodeContext::Axis(std::string_view name, int rank) const {
  return FromFront(Int(name), rank, name);
}

Ints NodeContext::Axes(std::string_view name, int rank) const {
  if (rank == 0) return {};  // PyTorch lets a scalar pass for a vector.
  Ints axes = IntList(name);
  for (int64_t& axis : axes) axis = FromFront(axis, rank, name);
  return axes;
}

}  // namespace heddle::frontend::aten
