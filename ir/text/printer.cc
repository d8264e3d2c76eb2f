#include "ir/text/printer.h"

#include <cmath>
#include <cstdint>
#include <memory>
#include <set>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/overload.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/strings.h"
#include "ir/op.h"
#include "ir/te.h"
#include "ir/text/expr_printer.h"

namespace heddle::ir::text {
namespace {

constexpr int64_t kMaxListedElements = 64;

// Formats `items` from first to last, with commas between them.
template <typename Items, typename Format>
std::string Join(const Items& items, Format format) {
  return absl::StrJoin(items, ", ", [&](std::string* out, const auto& x) { *out += format(x); });
}

// "nan" reads back as one bit pattern of each sign, so any other NaN needs base64.
bool IsListable(const Tensor& tensor) {
  if (tensor.size() > kMaxListedElements) return false;
  if (!IsFloat(tensor.dtype())) return true;
  std::vector<double> values(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = tensor.FloatAt(i);
    values[i] = std::isnan(value) ? std::copysign(std::nan(""), value) : value;
  }
  return Tensor::FromFloats(tensor.dtype(), tensor.shape(), values) == tensor;
}

// Prints constants, and remembers which of a module's strings they have spelled out.
class TensorPrinter {
 public:
  explicit TensorPrinter(const StringTable& strings) : strings_(strings) {}

  std::string Format(const Tensor& tensor) {
    if (tensor.dtype() == DType::kString ? !HasTexts(tensor) : !IsListable(tensor)) {
      const std::string_view bytes(reinterpret_cast<const char*>(tensor.data()), tensor.bytes());
      return absl::StrCat(tensor.TypeName(), " base64 \"", absl::Base64Escape(bytes), "\"");
    }
    std::vector<std::string> elements(tensor.size());
    for (int64_t i = 0; i < tensor.size(); ++i) elements[i] = FormatElement(tensor, i);
    return absl::StrCat(tensor.TypeName(), " {", absl::StrJoin(elements, ", "), "}");
  }

  // What a parser must be told of first, to give each text the handle that it has here.
  std::vector<std::string> StringsToDeclare() const {
    std::vector<std::string> texts = strings_.texts();
    if (strings_.has_collisions()) return texts;
    std::erase_if(texts, [&](const std::string& text) { return printed_.contains(text); });
    std::ranges::sort(texts);
    return texts;
  }

 private:
  bool HasTexts(const Tensor& strings) const {
    for (int64_t i = 0; i < strings.size(); ++i) {
      if (!strings_.Find(strings.IntAt(i)).ok()) return false;
    }
    return true;
  }

  std::string FormatElement(const Tensor& tensor, int64_t index) {
    const DType dtype = tensor.dtype();
    if (IsFloat(dtype)) return FormatFloat(dtype, tensor.FloatAt(index));
    if (dtype != DType::kString) return FormatInt(dtype, tensor.IntAt(index));
    const std::string_view text = strings_.Find(tensor.IntAt(index)).value();
    printed_.insert(text);
    return Quote(text);
  }

  const StringTable& strings_;
  std::set<std::string_view> printed_;
};

std::string FormatDevice(const VirtualDevice& device) {
  std::vector<std::string> fields;
  if (device.type) fields.push_back("type = " + Quote(*device.type));
  if (device.ordinal) fields.push_back(absl::StrCat("ordinal = ", *device.ordinal));
  if (device.target) {
    fields.push_back("target = " + Quote(device.target->ToString()));
    for (const Target* host = device.target->host.get(); host; host = host->host.get()) {
      fields.back() += " host " + Quote(host->ToString());
    }
  }
  if (device.scope) fields.push_back("scope = " + Quote(*device.scope));
  return absl::StrCat("on(", absl::StrJoin(fields, ", "), ")");
}

// These two follow a value, and are empty for the default.
std::string DeviceClause(const VirtualDevice& device) {
  return device.unconstrained() ? "" : " " + FormatDevice(device);
}

std::string RoleClause(Role role) {
  if (role == Role::kTensor) return "";
  return absl::StrCat(" role(", kRoleNames[static_cast<size_t>(role)], ")");
}

std::string FormatAttr(const Attr& attr, std::string_view indent, TensorPrinter& tensors) {
  const auto format_expr = [](const Expr& e) { return ToString(e); };
  return std::visit(
      absl::Overload{
          [](int64_t value) { return absl::StrCat(value); },
          [](double value) { return FormatFloat(DType::kF64, value); },
          [](const std::string& value) { return Quote(value); },
          [](DType dtype) { return std::string(Name(dtype)); },
          [](const Ints& ints) { return absl::StrCat("[", absl::StrJoin(ints, ", "), "]"); },
          [&](const Exprs& exprs) { return absl::StrCat("[", Join(exprs, format_expr), "]"); },
          [](const Types& types) {
            return absl::StrCat("[", Join(types, [](const Type& t) { return ToString(t); }), "]");
          },
          [&](const Tensor& tensor) { return tensors.Format(tensor); },
          [](const VirtualDevice& device) { return FormatDevice(device); },
          [&](const TeProgram& program) {
            return absl::StrReplaceAll(ToString(*program), {{"\n", absl::StrCat("\n", indent)}});
          },
      },
      attr);
}

class FunctionPrinter {
 public:
  FunctionPrinter(std::string& out, TensorPrinter& tensors) : out_(out), tensors_(tensors) {}

  void Print(const Function& function) {
    const Block& body = function.body;
    absl::StrAppend(&out_, "func @", FormatName(function.name), "(");
    for (size_t i = 0; i < body.params.size(); ++i) {
      const Input input = i < function.inputs.size() ? function.inputs[i] : Input{};
      names_.emplace(body.params[i].get(), "%" + FormatName(input.name));
      absl::StrAppend(&out_, i > 0 ? ", " : "", Declare(*body.params[i]), RoleClause(input.role));
      if (input.initial) absl::StrAppend(&out_, " = ", tensors_.Format(*input.initial));
    }
    out_ += ") {\n";
    for (const Node& node : body.nodes) PrintNode(node, "  ");
    out_ += "  return";
    for (size_t i = 0; i < body.results.size(); ++i) {
      absl::StrAppend(&out_, i > 0 ? ", " : " ", Use(body.results[i]));
      if (i >= function.outputs.size()) continue;
      const Output& output = function.outputs[i];
      if (output.name != DefaultOutputName(i)) absl::StrAppend(&out_, " as ", Quote(output.name));
      absl::StrAppend(&out_, DeviceClause(output.device), RoleClause(output.role));
    }
    out_ += "\n}\n";
  }

 private:
  void PrintNode(const Node& node, const std::string& indent) {
    out_ += indent;
    if (!node.results.empty()) absl::StrAppend(&out_, Declare(node.results), " = ");
    absl::StrAppend(&out_, FormatName(node.op->name), "(", Use(node.operands));
    std::string_view separator = node.operands.empty() ? "" : ", ";
    for (const auto& [name, attr] : node.attrs) {
      absl::StrAppend(&out_, separator, FormatName(name), " = ",
                      FormatAttr(attr, indent, tensors_));
      separator = ", ";
    }
    out_ += ")";
    if (!node.sources.empty()) absl::StrAppend(&out_, " from ", Join(node.sources, Quote));
    for (const Block& block : node.blocks) PrintBlock(block, indent);
    out_ += "\n";
  }

  void PrintBlock(const Block& block, const std::string& indent) {
    if (!block.params.empty()) absl::StrAppend(&out_, " (", Declare(block.params), ")");
    out_ += " {\n";
    for (const Node& node : block.nodes) PrintNode(node, indent + "  ");
    absl::StrAppend(&out_, indent, "  yield", block.results.empty() ? "" : " ", Use(block.results),
                    "\n", indent, "}");
  }

  std::string Declare(const Value& value) {
    std::string& name = names_[&value];
    if (name.empty()) name = absl::StrCat("%", next_number_++);
    return absl::StrCat(name, ": ", ToString(value.type), DeviceClause(value.device));
  }

  std::string Declare(const std::vector<std::unique_ptr<Value>>& values) {
    return Join(values, [&](const std::unique_ptr<Value>& value) { return Declare(*value); });
  }

  // A module that fails to verify still prints, since that is when its text is wanted most.
  std::string Use(const Value* value) const {
    const auto it = names_.find(value);
    return it == names_.end() ? "%<undefined>" : it->second;
  }

  std::string Use(const std::vector<Value*>& values) const {
    return Join(values, [&](const Value* value) { return Use(value); });
  }

  std::string& out_;
  TensorPrinter& tensors_;
  absl::flat_hash_map<const Value*, std::string> names_;
  int next_number_ = 0;
};

}  // namespace

std::string FormatName(std::string_view name) {
  return IsIdentifier(name) ? std::string(name) : Quote(name);
}

std::string DefaultOutputName(size_t index) { return absl::StrCat("output_", index); }

}  // namespace heddle::ir::text

namespace heddle::ir {

std::string Print(const Module& module) {
  std::string out;
  text::TensorPrinter tensors(module.strings);
  for (const Function& function : module.functions) {
    if (!out.empty()) out += "\n";
    text::FunctionPrinter(out, tensors).Print(function);
  }
  const std::vector<std::string> strings = tensors.StringsToDeclare();
  if (strings.empty()) return out;
  return absl::StrCat("strings ", text::Join(strings, Quote), "\n\n", out);
}

}  // namespace heddle::ir
