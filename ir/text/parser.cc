#include "ir/text/parser.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/limits.h"
#include "ir/analysis/verifier.h"
#include "ir/builder.h"
#include "ir/text/expr_parser.h"
#include "ir/text/lexer.h"
#include "ir/text/literal_parser.h"
#include "ir/text/printer.h"
#include "ir/text/te_parser.h"

namespace heddle::ir::text {
namespace {

struct ValueName {
  Token at;
  std::string name;
  // As it prints. This tells the numbered %0 from the input %"0".
  std::string spelling;
};

// A parameter or result, with whatever the text states about it.
struct Declaration {
  ValueName name;
  std::optional<Type> type;
  VirtualDevice device;
};

class GraphParser {
 public:
  GraphParser(Lexer& lexer, const OpRegistry& ops, const std::map<std::string, int64_t>& fixed_dims)
      : lexer_(lexer), ops_(ops), sizes_{.fixed_dims = &fixed_dims} {}

  absl::StatusOr<Module> ParseModule() {
    Module module;
    if (lexer_.Accept("version")) ABSL_RETURN_IF_ERROR(ParseVersion());
    if (lexer_.Accept("strings")) {
      ABSL_ASSIGN_OR_RETURN(const auto texts, lexer_.Separated([&] { return lexer_.String(); }));
      for (const std::string& text : texts) strings_.Add(text);
    }
    std::vector<Token> functions;
    do {
      functions.push_back(lexer_.Peek());
      ABSL_ASSIGN_OR_RETURN(module.functions.emplace_back(), ParseFunction());
      sizes_.fixed_dims = nullptr;  // Each function's symbols are its own.
    } while (lexer_.Peek().kind != Token::Kind::kEnd);
    module.strings = std::move(strings_);

    const std::optional<Defect> defect = FindDefect(module);
    if (!defect) return module;
    return lexer_.Error(defect->node ? locations_.at(defect->node) : functions[defect->function],
                        defect->cause);
  }

 private:
  absl::Status ParseVersion() {
    const Token at = lexer_.Peek();
    ABSL_ASSIGN_OR_RETURN(const int64_t version, ParseInt(lexer_));
    if (version >= 1 && version <= kVersion) return absl::OkStatus();
    return lexer_.Error(at, absl::StrCat("this Heddle reads text up to version ", kVersion,
                                         ", so it cannot read version ", version));
  }

  absl::StatusOr<Function> ParseFunction() {
    Function function;
    ABSL_RETURN_IF_ERROR(lexer_.Expect("func"));
    ABSL_RETURN_IF_ERROR(lexer_.Expect("@"));
    ABSL_ASSIGN_OR_RETURN(function.name, lexer_.Name("the function's name"));
    ABSL_ASSIGN_OR_RETURN(function.inputs,
                          lexer_.Enclosed("(", ")", [&] { return ParseInput(function.body); }));
    ABSL_RETURN_IF_ERROR(ParseNodes(function.body, "return"));
    if (!lexer_.Peek().is("}")) {
      ABSL_ASSIGN_OR_RETURN(function.outputs,
                            lexer_.Separated([&] { return ParseOutput(function.body); }));
    }
    ABSL_RETURN_IF_ERROR(lexer_.Expect("}"));
    ForgetValuesAfter(0);
    return function;
  }

  absl::StatusOr<Input> ParseInput(Block& body) {
    Input input;
    ABSL_ASSIGN_OR_RETURN(input.name, ParseParam(body));
    ABSL_ASSIGN_OR_RETURN(input.role, ParseRole());
    if (lexer_.Accept("=")) {
      ABSL_ASSIGN_OR_RETURN(input.initial, ParseTensor(lexer_, strings_));
    }
    return input;
  }

  absl::StatusOr<Output> ParseOutput(Block& body) {
    Output output{.name = DefaultOutputName(body.results.size())};
    ABSL_ASSIGN_OR_RETURN(body.results.emplace_back(), ParseUse());
    if (lexer_.Accept("as")) {
      ABSL_ASSIGN_OR_RETURN(output.name, lexer_.Name("the output's name"));
    }
    if (lexer_.Accept("on")) {
      ABSL_ASSIGN_OR_RETURN(output.device, ParseDevice());
    }
    ABSL_ASSIGN_OR_RETURN(output.role, ParseRole());
    return output;
  }

  absl::StatusOr<Role> ParseRole() {
    if (!lexer_.Accept("role")) return Role::kTensor;
    ABSL_RETURN_IF_ERROR(lexer_.Expect("("));
    const auto* name = std::ranges::find(kRoleNames, lexer_.Peek().text);
    if (name == kRoleNames.end()) {
      return lexer_.Expected(absl::StrCat("one of ", absl::StrJoin(kRoleNames, ", ")));
    }
    lexer_.Next();
    ABSL_RETURN_IF_ERROR(lexer_.Expect(")"));
    return static_cast<Role>(name - kRoleNames.begin());
  }

  absl::StatusOr<Block> ParseBlock() {
    const size_t outer_values = defined_.size();
    Block block;
    if (lexer_.Peek().is("(")) {
      ABSL_RETURN_IF_ERROR(lexer_.Enclosed("(", ")", [&] { return ParseParam(block); }).status());
    }
    ABSL_RETURN_IF_ERROR(ParseNodes(block, "yield"));
    if (!lexer_.Peek().is("}")) {
      ABSL_ASSIGN_OR_RETURN(block.results, lexer_.Separated([&] { return ParseUse(); }));
    }
    ABSL_RETURN_IF_ERROR(lexer_.Expect("}"));
    ForgetValuesAfter(outer_values);
    return block;
  }

  // Returns its name.
  absl::StatusOr<std::string> ParseParam(Block& block) {
    ABSL_ASSIGN_OR_RETURN(const Declaration param, ParseDeclaration());
    if (!param.type) return lexer_.Expected("`:` and the parameter's type");
    ABSL_RETURN_IF_ERROR(Define(param, block.AddParam(*param.type)));
    return param.name.name;
  }

  // Parses from the opening brace through the word that precedes the block's results.
  absl::Status ParseNodes(Block& block, std::string_view terminator) {
    ABSL_RETURN_IF_ERROR(lexer_.Expect("{"));
    while (!lexer_.Accept(terminator)) {
      if (!lexer_.Peek().is("%") && !lexer_.Peek(1).is("(")) {
        return lexer_.Expected(absl::StrCat("a node or `", terminator, "`"));
      }
      ABSL_RETURN_IF_ERROR(ParseNode(block));
    }
    return absl::OkStatus();
  }

  absl::Status ParseNode(Block& block) {
    std::vector<Declaration> results;
    if (lexer_.Peek().is("%")) {
      ABSL_ASSIGN_OR_RETURN(results, lexer_.Separated([&] { return ParseDeclaration(); }));
      ABSL_RETURN_IF_ERROR(lexer_.Expect("="));
    }
    const Token at = lexer_.Peek();
    if (std::ssize(locations_) >= kMaxNodes) {
      return lexer_.Error(at, absl::StrCat("a module may have only ", kMaxNodes, " nodes"));
    }
    ABSL_ASSIGN_OR_RETURN(Node call, ParseCall());
    Builder builder(block);
    if (lexer_.Accept("from")) {
      ABSL_ASSIGN_OR_RETURN(auto sources, lexer_.Separated([&] { return lexer_.String(); }));
      builder.set_sources(std::move(sources));
    }
    while (lexer_.Peek().is("(") || lexer_.Peek().is("{")) {
      ABSL_ASSIGN_OR_RETURN(call.blocks.emplace_back(),
                            lexer_.Nested([&] { return ParseBlock(); }));
    }

    const absl::StatusOr<Node*> node = builder.EmitNode(
        *call.op, std::move(call.operands), std::move(call.attrs), std::move(call.blocks));
    if (!node.ok()) return lexer_.Error(at, node.status().message());
    locations_.emplace(*node, at);
    if (results.size() != (*node)->results.size()) {
      return lexer_.Error(at, absl::StrCat("this ", at.text, " has ", (*node)->results.size(),
                                           " result(s), but the text names ", results.size()));
    }
    for (int i = 0; i < std::ssize(results); ++i) {
      ABSL_RETURN_IF_ERROR(Define(results[i], (*node)->result(i)));
    }
    return absl::OkStatus();
  }

  // Returns a node that has only its op, operands and attributes.
  absl::StatusOr<Node> ParseCall() {
    const Token at = lexer_.Peek();
    ABSL_ASSIGN_OR_RETURN(const std::string name, lexer_.Name("the name of an op"));
    Node call{.op = ops_.Find(name)};
    if (call.op == nullptr) {
      return lexer_.Error(at, absl::StrCat("there is no op `", name,
                                           "`; check its spelling, or add the plugin that has it"));
    }
    ABSL_RETURN_IF_ERROR(lexer_.Expect("("));
    while (!lexer_.Peek().is(")")) {
      if (lexer_.Peek().is("%")) {
        ABSL_ASSIGN_OR_RETURN(call.operands.emplace_back(), ParseUse());
      } else {
        ABSL_RETURN_IF_ERROR(ParseAttr(*call.op, call.attrs));
      }
      if (!lexer_.Accept(",")) break;
    }
    ABSL_RETURN_IF_ERROR(lexer_.Expect(")"));
    return call;
  }

  absl::Status ParseAttr(const OpDef& op, Attrs& attrs) {
    const Token at = lexer_.Peek();
    ABSL_ASSIGN_OR_RETURN(const std::string name, lexer_.Name("an operand or an attribute"));
    const auto def = std::ranges::find(op.attrs, name, &AttrDef::name);
    if (def == op.attrs.end()) {
      const std::string known = absl::StrJoin(
          op.attrs, ", ", [](std::string* out, const AttrDef& attr) { *out += attr.name; });
      return lexer_.Error(at, absl::StrCat(op.name, " has no attribute `", name, "`; it takes ",
                                           known.empty() ? "none" : known));
    }
    if (attrs.contains(name)) return lexer_.Error(at, absl::StrCat("`", name, "` is given twice"));
    ABSL_RETURN_IF_ERROR(lexer_.Expect("="));
    ABSL_ASSIGN_OR_RETURN(attrs[name], ParseAttrValue(def->kind));
    return absl::OkStatus();
  }

  absl::StatusOr<Attr> ParseAttrValue(AttrKind kind) {
    switch (kind) {
      case AttrKind::kInt:
        return ParseInt(lexer_);
      case AttrKind::kFloat:
        return ParseFloat(lexer_);
      case AttrKind::kString:
        return lexer_.String();
      case AttrKind::kDType:
        return ParseElementType(lexer_);
      case AttrKind::kInts:
        return lexer_.Enclosed("[", "]", [&] { return ParseInt(lexer_); });
      case AttrKind::kExprs:
        return lexer_.Enclosed("[", "]", [&] { return ParseExpr(lexer_, sizes_); });
      case AttrKind::kTensor:
        return ParseTensor(lexer_, strings_);
      case AttrKind::kDevice:
        ABSL_RETURN_IF_ERROR(lexer_.Expect("on"));
        return ParseDevice();
      case AttrKind::kTypes:
        return lexer_.Enclosed("[", "]", [&] { return ParseType(lexer_, sizes_); });
      case AttrKind::kTe:
        break;
    }
    ABSL_ASSIGN_OR_RETURN(te::Program program, ParseTeProgram(lexer_, sizes_));
    return std::make_shared<const te::Program>(std::move(program));
  }

  absl::StatusOr<Declaration> ParseDeclaration() {
    Declaration declaration;
    ABSL_ASSIGN_OR_RETURN(declaration.name, ParseValueName());
    if (lexer_.Accept(":")) {
      ABSL_ASSIGN_OR_RETURN(declaration.type, ParseType(lexer_, sizes_));
    }
    if (lexer_.Accept("on")) {
      ABSL_ASSIGN_OR_RETURN(declaration.device, ParseDevice());
    }
    return declaration;
  }

  // What follows `on`.
  absl::StatusOr<VirtualDevice> ParseDevice() {
    VirtualDevice device;
    ABSL_RETURN_IF_ERROR(lexer_.Expect("("));
    while (!lexer_.Peek().is(")")) {
      ABSL_RETURN_IF_ERROR(ParseDeviceField(device));
      if (!lexer_.Accept(",")) break;
    }
    ABSL_RETURN_IF_ERROR(lexer_.Expect(")"));
    return device;
  }

  absl::Status ParseDeviceField(VirtualDevice& device) {
    const Token field = lexer_.Next();
    ABSL_RETURN_IF_ERROR(lexer_.Expect("="));
    const Token at = lexer_.Peek();
    if (field.is("type") && !device.type) {
      ABSL_ASSIGN_OR_RETURN(device.type, lexer_.String());
    } else if (field.is("ordinal") && !device.ordinal) {
      ABSL_ASSIGN_OR_RETURN(const int64_t ordinal, ParseInt(lexer_, DType::kI32));
      if (ordinal < 0) return lexer_.Error(at, "an ordinal cannot be negative");
      device.ordinal = static_cast<int>(ordinal);
    } else if (field.is("target") && !device.target) {
      ABSL_ASSIGN_OR_RETURN(device.target, ParseTarget());
    } else if (field.is("scope") && !device.scope) {
      ABSL_ASSIGN_OR_RETURN(device.scope, lexer_.String());
    } else {
      return lexer_.Error(field,
                          "a device has a type, ordinal, target and scope, each at most once");
    }
    return absl::OkStatus();
  }

  // As `"cuda:arch=sm_90" host "llvm"`.
  absl::StatusOr<Target> ParseTarget() {
    const Token at = lexer_.Peek();
    ABSL_ASSIGN_OR_RETURN(const std::string text, lexer_.String());
    absl::StatusOr<Target> target = Target::Parse(text);
    if (!target.ok()) return lexer_.Error(at, target.status().message());
    if (lexer_.Accept("host")) {
      ABSL_ASSIGN_OR_RETURN(Target host, lexer_.Nested([&] { return ParseTarget(); }));
      target->host = std::make_shared<const Target>(std::move(host));
    }
    return target;
  }

  absl::StatusOr<ValueName> ParseValueName() {
    ValueName value{.at = lexer_.Peek()};
    if (!lexer_.Accept("%")) return lexer_.Expected("a value, as in `%x`");
    if (lexer_.Peek().kind == Token::Kind::kNumber) {
      value.name = lexer_.Next().text;
      value.spelling = "%" + value.name;
    } else {
      ABSL_ASSIGN_OR_RETURN(value.name, lexer_.Name("the name of a value"));
      value.spelling = "%" + FormatName(value.name);
    }
    return value;
  }

  absl::StatusOr<Value*> ParseUse() {
    ABSL_ASSIGN_OR_RETURN(const ValueName name, ParseValueName());
    if (const auto it = values_.find(name.spelling); it != values_.end()) return it->second;
    return lexer_.Error(name.at, absl::StrCat(name.spelling, " is not defined here"));
  }

  absl::Status Define(const Declaration& declaration, Value* value) {
    const auto& [name, stated, device] = declaration;
    if (stated && *stated != value->type) {
      return lexer_.Error(
          name.at, absl::StrCat(name.spelling, " is stated to be ", ToString(*stated), ", but is ",
                                ToString(value->type)));
    }
    if (!values_.emplace(name.spelling, value).second) {
      return lexer_.Error(name.at, absl::StrCat(name.spelling, " is already defined"));
    }
    defined_.push_back(name.spelling);
    value->device = device;
    return absl::OkStatus();
  }

  void ForgetValuesAfter(size_t count) {
    for (; defined_.size() > count; defined_.pop_back()) values_.erase(defined_.back());
  }

  Lexer& lexer_;
  const OpRegistry& ops_;
  Scope sizes_;
  StringTable strings_;
  absl::flat_hash_map<std::string, Value*> values_;  // Those that are visible, by spelling.
  std::vector<std::string> defined_;                 // The same, in order of definition.
  absl::flat_hash_map<const Node*, Token> locations_;
};

}  // namespace
}  // namespace heddle::ir::text

namespace heddle::ir {

absl::StatusOr<Module> Parse(std::string_view text, const OpRegistry& ops,
                             const std::map<std::string, int64_t>& fixed_dims) {
  ABSL_ASSIGN_OR_RETURN(text::Lexer lexer, text::Lexer::Create(text));
  return text::GraphParser(lexer, ops, fixed_dims).ParseModule();
}

}  // namespace heddle::ir
