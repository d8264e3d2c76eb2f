#include <algorithm>
#include <cctype>
#include <list>
#include <ranges>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/simulator/block.h"
#include "tests/simulator/kernel.h"
#include "tests/simulator/ptx.h"

namespace heddle::simulator {
namespace ptx {
namespace {

constexpr uint64_t kPoison = ~uint64_t{0};
// Every function has these slots.
constexpr Slot kThreadSlot = 0;
constexpr Slot kBlockSlot = 1;

bool IsInWord(char c) {
  return std::isalnum(c) != 0 || std::string_view("_.%$").find(c) != std::string_view::npos;
}

// Words, and single other characters. `::` is part of a word.
std::vector<std::string_view> Tokenize(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (size_t at = 0, end = 0; at < text.size() && text[at] != '\0'; at = end) {
    const bool is_comment = text.substr(at).starts_with("//");
    end = is_comment ? text.find('\n', at) : at + 1;
    while (IsInWord(text[at]) && end < text.size() &&
           (IsInWord(text[end]) || text.substr(end).starts_with("::")))
      end += text[end] == ':' ? 2 : 1;
    if (!is_comment && std::isspace(text[at]) == 0) tokens.push_back(text.substr(at, end - at));
  }
  return tokens;
}

struct Code {
  ~Code() {
    for (std::vector<uint64_t>& table : tables) RemoveRegion(table.data());
  }

  std::map<std::string, Function> functions;
  std::list<std::vector<uint64_t>> tables;
};

// Bad syntax throws.
class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(Tokenize(text)) {}

  Module Parse() && {
    while (at_ < tokens_.size()) {
      const std::string_view word = Next();
      if (word == ".version" || word == ".target" || word == ".address_size") {
        Next();
      } else if (word == ".entry" || word == ".func") {
        ParseFunction(word == ".entry");
      } else if (word == ".global" || word == ".const") {
        ParseTable();
      } else if (word == ".shared") {
        globals_[ParseDeclaration().name] = kSharedGap;  // It is the dynamic one.
        Expect(";");
      } else if (word != ".visible" && word != ".extern" && word != ".weak") {
        throw std::invalid_argument(absl::StrCat("unknown directive ", word));
      }
    }
    return {std::move(kernels_), std::move(code_)};
  }

 private:
  struct Declaration {
    std::string name;
    size_t element_bytes = 0;
    size_t count = 1;
  };

  std::string_view Next() { return tokens_.at(at_++); }
  bool Accept(std::string_view token) { return tokens_.at(at_) == token && ++at_ > 0; }
  void Expect(std::string_view token) {
    if (!Accept(token))
      throw std::invalid_argument(absl::StrCat("expected ", token, " but found ", Next()));
  }
  void SkipPast(std::string_view token) {
    while (Next() != token) continue;
  }

  uint64_t ParseNumber() {
    if (Accept("-")) return -ParseNumber();
    const std::string word(Next());
    const bool is_float =
        word.size() > 2 && std::string_view("fFdD").find(word[1]) != std::string_view::npos;
    return is_float ? std::stoull(word.substr(2), nullptr, 16) : std::stoull(word, nullptr, 0);
  }

  // As `.align 4 .b8 name[24]`.
  Declaration ParseDeclaration() {
    if (Accept(".align")) Next();
    Declaration declaration = {.element_bytes = std::stoul(std::string(Next().substr(2))) / 8};
    declaration.name = Next();
    if (Accept("[") && !Accept("]")) {
      declaration.count = ParseNumber();
      Expect("]");
    }
    return declaration;
  }

  void ParseTable() {
    const auto [name, element_bytes, count] = ParseDeclaration();
    auto* data = reinterpret_cast<std::byte*>(code_->tables.emplace_back(count).data());
    AddRegion(data, count * element_bytes);
    NoteWritten(data, count * element_bytes);
    globals_[name] = reinterpret_cast<uintptr_t>(data);
    if (Accept("=") && Accept("{")) {
      for (; !Accept("}"); Accept(","), data += element_bytes) {
        const uint64_t value = ParseNumber();
        std::memcpy(data, &value, element_bytes);
      }
    }
    Expect(";");
  }

  Slot NewSlot(uint64_t initial) {
    function_.initial.push_back(initial);
    return static_cast<Slot>(function_.initial.size()) - 1;
  }

  void ParseVariable() {
    const auto [name, element_bytes, count] = ParseDeclaration();
    std::vector<Function::Variable>& all = function_.variables;
    const size_t offset = all.empty() ? 0 : (all.back().offset + all.back().bytes + 15) / 16 * 16;
    all.push_back({scopes_.back()[name] = NewSlot(0), offset, element_bytes * count});
  }

  void ParseParameters() {
    if (!Accept("(")) return;
    for (; !Accept(")"); Accept(",")) {
      Expect(".param");
      ParseVariable();
    }
  }

  void ParseFunction(bool is_kernel) {
    function_ = {};
    kernel_ = {};
    constants_.clear();
    scopes_ = {{{"%tid.x", NewSlot(0)}, {"%ctaid.x", NewSlot(0)}, {"_", NewSlot(0)}}};
    ParseParameters();
    function_.result_count = function_.variables.size();
    const std::string name(Next());
    Function& place = code_->functions[name];
    ParseParameters();
    kernel_.argument_count = static_cast<int>(function_.variables.size());
    if (Accept(";")) return;
    SkipPast("{");  // Bounds on the launch.
    while (!scopes_.empty()) {
      if (Accept("{")) {
        scopes_.emplace_back();
      } else if (Accept("}")) {
        scopes_.pop_back();
      } else {
        ParseStatement(place);
      }
    }
    place = std::move(function_);
    kernel_.run = [&place](std::span<const uint64_t> arguments) {
      std::vector<void*> addresses;
      for (const uint64_t& argument : arguments)
        addresses.push_back(const_cast<uint64_t*>(&argument));
      Pending pending;
      place.Call(addresses, pending);
      if (pending.is_multiplying) Fault("a product was not awaited");
    };
    if (is_kernel) kernels_[name] = std::move(kernel_);
  }

  // As `.b32 %r<58>` or `.b32 low, high`.
  void ParseRegisters() {
    Next();
    do {
      const std::string name(Next());
      if (!Accept("<")) {
        scopes_.back()[name] = NewSlot(kPoison);
        continue;
      }
      for (uint64_t i = 0, count = ParseNumber(); i < count; ++i)
        scopes_.back()[absl::StrCat(name, i)] = NewSlot(kPoison);
      Expect(">");
    } while (Accept(","));
  }

  void ParseStatement(const Function& place) {
    if (Accept(".pragma")) return SkipPast(";");
    if (tokens_.at(at_ + 1) == ":") {
      function_.labels[std::string(Next())] = function_.steps.size();
      return Expect(":");
    }
    if (Accept(".reg")) {
      ParseRegisters();
    } else if (Accept(".local") || Accept(".param")) {
      ParseVariable();
    } else if (Accept(".shared")) {
      const auto [name, element_bytes, count] = ParseDeclaration();
      scopes_.back()[name] = NewSlot(
          static_cast<std::byte*>(AddShared(kernel_, element_bytes * count).start) - shared_window);
    } else if (Accept("@")) {
      const bool wanted = !Accept("!");
      const Slot guard = ParseSlot();
      function_.steps.emplace_back([=, step = ParseInstruction(place)](Frame& frame) {
        if (((frame.slots[guard] & 1) != 0) == wanted) step(frame);
      });
    } else {
      function_.steps.push_back(ParseInstruction(place));
    }
    Expect(";");
  }

  bool IsAtNumber() const {
    return tokens_.at(at_) == "-" || std::isdigit(tokens_.at(at_)[0]) != 0;
  }

  Slot ParseSlot() {
    if (IsAtNumber()) {
      const uint64_t value = ParseNumber();
      const auto [slot, is_new] = constants_.try_emplace(value);
      return is_new ? slot->second = NewSlot(value) : slot->second;
    }
    const std::string name(Next());
    for (const auto& scope : std::views::reverse(scopes_)) {
      if (scope.contains(name)) return scope.at(name);
    }
    if (globals_.contains(name)) return NewSlot(globals_[name]);
    throw std::invalid_argument("unknown name " + name);
  }

  Operand ParseOperand(bool may_be_name) {
    Operand operand;
    if (Accept("[")) {
      operand.slots = {ParseSlot()};
      if (Accept("+")) operand.offset = static_cast<int64_t>(ParseNumber());
      Expect("]");
    } else if (Accept("{") || Accept("(")) {
      for (; !Accept("}") && !Accept(")"); Accept(",")) operand.slots.push_back(ParseSlot());
    } else if (may_be_name) {
      operand.name = Next();
    } else {
      do operand.slots.push_back(ParseSlot());
      while (Accept("|"));
    }
    return operand;
  }

  Step ParseInstruction(const Function& place) {
    const std::string_view spelling = Next();
    const std::vector<std::string> parts = absl::StrSplit(spelling, '.');
    Instruction instruction = {parts[0],         {parts.begin() + 1, parts.end()}, {}, at_, &place,
                               &code_->functions};
    for (; tokens_.at(at_) != ";"; Accept(","))
      instruction.operands.push_back(ParseOperand(parts[0] == "bra" || parts[0] == "call"));
    for (const auto decode :
         {DecodeArithmetic, DecodeMovement, DecodeAsynchronous, DecodeProduct}) {
      Instruction rest = instruction;
      if (Step step = decode(rest); step && rest.modifiers.empty()) return step;
    }
    throw std::invalid_argument(absl::StrCat("unknown instruction ", spelling));
  }

  const std::vector<std::string_view> tokens_;
  size_t at_ = 0;
  std::shared_ptr<Code> code_ = std::make_shared<Code>();
  std::map<std::string, uint64_t> globals_;  // Their addresses.
  std::map<std::string, Kernel> kernels_;

  Function function_;  // The one that is being read.
  Kernel kernel_;
  std::vector<std::map<std::string, Slot>> scopes_;
  std::map<uint64_t, Slot> constants_;
};

}  // namespace

bool Instruction::Take(std::string_view modifier) { return !TakeOneOf({modifier}).empty(); }

std::string Instruction::TakeOneOf(std::initializer_list<std::string_view> choices) {
  const auto found =
      std::ranges::find_first_of(modifiers, choices, [](auto& a, auto b) { return a == b; });
  if (found == modifiers.end()) return "";
  std::string taken = *found;
  modifiers.erase(found);
  return taken;
}

void Function::Call(const std::vector<void*>& parameters, Pending& pending) const {
  Frame frame = {initial, pending};
  frame.slots[kThreadSlot] = ThreadIndex();
  frame.slots[kBlockSlot] = BlockIndex();
  // On the stack, where a generic access is known to be to local memory.
  auto* memory = static_cast<std::byte*>(
      alloca(variables.empty() ? 1 : variables.back().offset + variables.back().bytes));
  for (size_t i = 0; const auto& [slot, offset, bytes] : variables) {
    frame.Set(slot, std::memset(memory + offset, 0xff, bytes));
    if (result_count <= i && i < parameters.size())
      std::memcpy(memory + offset, parameters[i], bytes);
    ++i;
  }
  while (frame.next < steps.size()) steps[frame.next++](frame);
  for (size_t i = 0; i < result_count; ++i)
    std::memcpy(parameters[i], memory + variables[i].offset, variables[i].bytes);
}

}  // namespace ptx

absl::StatusOr<Module> LoadPtx(std::string_view text) {
  try {
    return ptx::Parser(text).Parse();
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(absl::StrCat("PTX: ", error.what()));
  }
}

}  // namespace heddle::simulator
