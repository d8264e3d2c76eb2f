#include "passes/device_planning/random_program.h"

#include <array>
#include <random>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace heddle::passes {
namespace {

using Names = std::vector<std::string>;

// Each draw is a statement of its own, since the order of a call's arguments is unspecified.
class Generator {
 public:
  Generator(uint32_t seed, const RandomAnnotations& annotations)
      : shape_(seed), placing_(~seed), annotations_(annotations) {}

  RandomProgram Generate() && {
    EmitFunction("main", /*steps=*/7, /*depth=*/2);
    may_call_ = false;
    EmitFunction("helper", /*steps=*/2, /*depth=*/1);
    return std::move(program_);
  }

 private:
  static const auto& Pick(std::mt19937& random, const auto& items) {
    return items[random() % items.size()];
  }

  void Emit(const auto&... parts) { absl::StrAppend(&program_.text, parts..., "\n"); }
  std::string NewName() { return absl::StrCat("%v", names_++); }

  // One of `devices`, half of the time.
  std::string Maybe(const Names& devices) {
    return devices.empty() || placing_() % 2 ? "" : Pick(placing_, devices);
  }

  std::string Wrap(std::string_view op, std::string_view value, std::string_view attrs) {
    const std::string name = NewName();
    Emit(name, " = ", op, "(", value, ", ", attrs, ")");
    return name;
  }

  // Whatever constrains a use has a free annotation on both sides, so nothing can clash.
  std::string Use(const std::string& value) {
    if (annotations_.devices.empty()) return value;
    constexpr std::string_view kFree = "body = on(), result = on()";
    static constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kConstraints = {{
        {"on_device", "body = $0, result = on()"},
        {"on_device", "body = on(), result = $0"},
        {"on_device", "body = $0, result = $0"},
        {"device_copy", "from = $0, to = $1"},
    }};
    const std::string free = Wrap("on_device", value, kFree);
    if (placing_() % 3 > 0) return free;
    const auto& [op, attrs] = Pick(placing_, kConstraints);
    const std::string first = Pick(placing_, annotations_.devices);
    const std::string second = Pick(placing_, annotations_.devices);
    return Wrap("on_device", Wrap(op, free, absl::Substitute(attrs, first, second)), kFree);
  }

  // The latest value is in every other draw, so that most of the program is live.
  std::string UseOne(const Names& values) {
    return Use(shape_() % 2 ? values.back() : Pick(shape_, values));
  }

  // The latest value and any other.
  std::string UseTwo(const Names& values) {
    const std::string first = Use(values.back());
    return absl::StrCat(first, ", ", Use(Pick(shape_, values)));
  }

  std::string Compute(std::string_view op, std::string_view arguments) {
    const std::string name = NewName();
    const std::string& source =
        program_.sources.emplace_back(absl::StrCat("n", program_.sources.size()));
    Emit(name, " ", Maybe(annotations_.devices), " = ", op, "(", arguments, ") from \"", source,
         "\"");
    return name;
  }

  std::string Constant(std::string_view value) {
    const std::string name = NewName();
    Emit(name, " = constant(value = ", value, ")");
    return name;
  }

  std::string Less(const std::string& a, const std::string& b) {
    const std::string left = Use(a);
    return Use(Compute("lt", absl::StrCat(left, ", ", Use(b))));
  }

  std::string Element(const Names& values) {
    const std::string vector = UseOne(values);
    return Compute("slice", vector + ", starts = [0], steps = [1], shape = [1]");
  }

  std::string EmitKernel(const Names& values) {
    const std::string operands = UseTwo(values);
    const Names names = {NewName(), NewName(), NewName(), NewName()};
    const Names scopes = {Maybe(annotations_.kernel_scopes), Maybe(annotations_.kernel_scopes),
                          Maybe(annotations_.kernel_scopes)};
    Emit(absl::Substitute(
        "$0 = fused($1) ($2: f32[4] $3, $4: f32[4] $5) { $6 $7 = sub($2, $4) "
        "yield $6 }",
        names[0], operands, names[1], scopes[0], names[2], scopes[1], names[3], scopes[2]));
    return names[0];
  }

  std::string EmitIf(const Names& values, int depth) {
    const std::string element = Element(values);
    const std::string condition = Less(element, Element(values));
    const std::string name = NewName();
    Emit(name, " = if(", condition, ", symbols = [])");
    for (int branch = 0; branch < 2; ++branch) {
      Emit("{");
      const std::string result = Use(EmitSteps(values, shape_() % 3, depth).back());
      Emit("yield ", result, " }");
    }
    return name;
  }

  std::string EmitLoop(Names values, int depth) {
    const std::string zero = Constant("i32[] {0}");
    const std::string one = Constant("i32[] {1}");
    const std::string trips = Constant(absl::StrCat("i32[] {", shape_() % 4, "}"));
    const std::string condition = Less(zero, trips);
    const std::string start = UseOne(values);
    const std::string name = NewName();
    const std::string counter = NewName();
    values.push_back(NewName());
    Emit(absl::Substitute("$0, $1 = loop($2, $3, $4, symbols = []) ($5: i32[], $6: f32[4]) {",
                          NewName(), name, condition, zero, start, counter, values.back()));
    const std::string next = Use(EmitSteps(values, 1 + shape_() % 2, depth).back());
    const std::string count = Compute("add", absl::StrCat(Use(counter), ", ", one));
    const std::string again = Less(count, trips);
    Emit("yield ", again, ", ", Use(count), ", ", next, " }");
    return name;
  }

  std::string EmitCall(const Names& values) {
    const std::string operands = UseTwo(values);
    const std::string name = NewName();
    Emit(NewName(), ", ", name, " = call(", operands,
         R"(, callee = "helper", results = [f32[4], f32[4]]))");
    return name;
  }

  std::string EmitStep(const Names& values, int depth) {
    const auto choice = shape_() % 10;
    if (choice < 2 && depth > 0) return EmitIf(values, depth - 1);
    if (choice < 4 && depth > 0) return EmitLoop(values, depth - 1);
    if (choice == 4 && may_call_) return EmitCall(values);
    if (choice == 5) return EmitKernel(values);
    static constexpr std::array kOps = {"add", "sub", "max"};
    const char* op = Pick(shape_, kOps);
    return Compute(op, UseTwo(values));
  }

  // Returns `values` and then the new ones.
  Names EmitSteps(Names values, size_t steps, int depth) {
    for (size_t i = 0; i < steps; ++i) values.push_back(EmitStep(values, depth));
    return values;
  }

  void EmitFunction(std::string_view name, size_t steps, int depth) {
    const Names devices = {Maybe(annotations_.devices), Maybe(annotations_.devices)};
    Emit("func @", name, "(%a: f32[4] ", devices[0], ", %b: f32[4]) {");
    const Names values = EmitSteps({Constant("f32[4] {1, -2, 3, -4}"), "%a", "%b"}, steps, depth);
    const std::string other = Use(Pick(shape_, values));
    const std::string last = Use(values.back());
    Emit("return ", other, " ", devices[1], ", ", last, " }");
  }

  std::mt19937 shape_;    // Decides what is computed.
  std::mt19937 placing_;  // Decides where.
  const RandomAnnotations& annotations_;
  RandomProgram program_;
  int names_ = 0;
  bool may_call_ = true;
};

}  // namespace

RandomProgram MakeRandomProgram(uint32_t seed, const RandomAnnotations& annotations) {
  return Generator(seed, annotations).Generate();
}

}  // namespace heddle::passes
