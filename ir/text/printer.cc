#include "ir/text/printer.h"

#include <cmath>
#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/overload.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "ir/expr_printer.h"
#include "ir/op.h"
#include "ir/te.h"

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

std::string FormatTensor(const Tensor& tensor) {
  if (!IsListable(tensor)) {
    const std::string_view bytes(reinterpret_cast<const char*>(tensor.data()), tensor.bytes());
    return absl::StrCat(tensor.TypeName(), " base64 \"", absl::Base64Escape(bytes), "\"");
  }
  const DType dtype = tensor.dtype();
  std::vector<std::string> elements(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    elements[i] =
        IsFloat(dtype) ? FormatFloat(dtype, tensor.FloatAt(i)) : FormatInt(dtype, tensor.IntAt(i));
  }
  return absl::StrCat(tensor.TypeName(), " {", absl::StrJoin(elements, ", "), "}");
}

std::string FormatDevice(const VirtualDevice& device) {
  std::vector<std::string> fields;
  if (device.type) fields.push_back("type = " + Quote(*device.type));
  if (device.ordinal) fields.push_back(absl::StrCat("ordinal = ", *device.ordinal));
  if (device.target) fields.push_back("target = " + Quote(device.target->ToString()));
  if (device.scope) fields.push_back("scope = " + Quote(*device.scope));
  return absl::StrCat("on(", absl::StrJoin(fields, ", "), ")");
}

std::string FormatAttr(const Attr& attr, std::string_view indent) {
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
          [](const Tensor& tensor) { return FormatTensor(tensor); },
          [](const VirtualDevice& device) { return FormatDevice(device); },
          [&](const TeProgram& program) {
            return absl::StrReplaceAll(ToString(*program), {{"\n", absl::StrCat("\n", indent)}});
          },
      },
      attr);
}

class FunctionPrinter {
 public:
  explicit FunctionPrinter(std::string& out) : out_(out) {}

  void Print(const Function& function) {
    const Block& body = function.body;
    for (size_t i = 0; i < body.params.size() && i < function.inputs.size(); ++i) {
      names_.emplace(body.params[i].get(), "%" + FormatName(function.inputs[i].name));
    }
    absl::StrAppend(&out_, "func @", FormatName(function.name), "(", Declare(body.params), ") {\n");
    for (const Node& node : body.nodes) PrintNode(node, "  ");
    out_ += "  return";
    for (size_t i = 0; i < body.results.size(); ++i) {
      absl::StrAppend(&out_, i > 0 ? ", " : " ", Use(body.results[i]));
      if (i < function.outputs.size() && function.outputs[i].name != DefaultOutputName(i)) {
        absl::StrAppend(&out_, " as ", Quote(function.outputs[i].name));
      }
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
      absl::StrAppend(&out_, separator, FormatName(name), " = ", FormatAttr(attr, indent));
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

  std::string Declare(const std::vector<std::unique_ptr<Value>>& values) {
    return Join(values, [&](const std::unique_ptr<Value>& value) {
      std::string& name = names_[value.get()];
      if (name.empty()) name = absl::StrCat("%", next_number_++);
      return absl::StrCat(name, ": ", ToString(value->type),
                          (value->device.unconstrained() ? "" : " " + FormatDevice(value->device)));
    });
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
  for (const Function& function : module.functions) {
    if (!out.empty()) out += "\n";
    text::FunctionPrinter(out).Print(function);
  }
  return out;
}

}  // namespace heddle::ir
