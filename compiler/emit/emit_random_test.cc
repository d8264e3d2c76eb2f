// The interpreter shares the emitter, so it is no judge of how buffers are handed on, released and
// waited for. This test writes random programs over vectors, and works out their results itself.

#include <algorithm>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/emit/emit_test_util.h"
#include "gtest/gtest.h"
#include "runtime/device/fake_driver.h"

namespace heddle {
namespace {

using absl::StrAppend;
using absl::StrCat;

using Elements = std::vector<double>;
using Memory = std::map<int, Elements>;  // By value.
using Steps = std::vector<std::function<void(Memory&)>>;
using Length = std::map<std::string, int>;  // A sum of multiples of symbols.

constexpr const char* kDevices[] = {"@host", "@gpu0", "@gpu1"};

struct Value {
  int id = 0;
  int device = 0;
  Length length;

  std::string name() const { return StrCat("%v", id); }
  std::string Declaration() const {
    const auto term = [](std::string* out, const auto& entry) {
      StrAppend(out, entry.second, " * ", entry.first);
    };
    const bool is_symbol = length.size() == 1 && length.begin()->second == 1;
    return StrCat(name(), ": f32[",
                  is_symbol ? length.begin()->first : absl::StrJoin(length, " + ", term), "] ",
                  kDevices[device]);
  }
};
using Values = std::vector<Value>;

std::string Join(const Values& values, std::string (Value::*spell)() const) {
  return absl::StrJoin(values, ", ",
                       [&](std::string* out, const Value& v) { *out += (v.*spell)(); });
}

void Execute(const Steps& steps, Memory& memory) {
  for (const auto& step : steps) step(memory);
}

void AssignAll(const Values& to, const Values& from, Memory& memory) {
  std::vector<Elements> old;
  for (const Value& value : from) old.push_back(memory.at(value.id));
  for (size_t i = 0; i < to.size(); ++i) memory[to[i].id] = old[i];
}

// A block, as text and as what it does.
struct Block {
  Values visible;
  std::string text;
  Steps steps;
};

class Generator {
 public:
  explicit Generator(int seed) : random_(seed) {}

  // Returns the text of a module that takes `params` and `%yes` and `%no`.
  std::string Module(Values& params, Values& results, Steps& steps) {
    params = {New(Below(3), {{"n", 1}}), New(Below(3), {{"n", 1}})};
    Block body = {params};
    Fill(body, /*depth=*/0);
    results = {body.visible.back(), Pick(body), Pick(body)};
    steps = body.steps;
    return StrCat("func @main(", Join(params, &Value::Declaration),
                  ", %yes: bool[], %no: bool[]) {\n", body.text, "return ",
                  Join(results, &Value::name), "\n}\n", callees_);
  }

 private:
  int Below(size_t bound) { return static_cast<int>(random_() % bound); }
  Value New(int device, Length length) { return {next_id_++, device, std::move(length)}; }
  Length Fresh(std::vector<std::string>& symbols) {
    return {{symbols.emplace_back(StrCat("s", next_id_++)), 1}};
  }

  // Recent values are likelier, so that many die where they are handed on.
  Value Pick(const Block& block) {
    const size_t count = block.visible.size();
    return block.visible[count - 1 - Below(Below(2) ? count : std::min<size_t>(count, 3))];
  }

  Value Define(Block& block, Value value, const std::string& op,
               std::function<Elements(const Memory&)> compute) {
    StrAppend(&block.text, value.Declaration(), " = ", op, "\n");
    block.steps.emplace_back([=](Memory& memory) { memory[value.id] = compute(memory); });
    return block.visible.emplace_back(std::move(value));
  }

  Value On(int device, Block& block, const Value& x) {
    if (x.device == device) return x;
    return Define(block, New(device, x.length),
                  StrCat("device_copy(", x.name(), ", from = ", kDevices[x.device],
                         ", to = ", kDevices[device], ")"),
                  [=](const Memory& memory) { return memory.at(x.id); });
  }

  void Fill(Block& block, int depth) {
    for (int count = 1 + Below(5); count > 0; --count) {
      switch (Below(depth < 2 ? 8 : 5)) {  // clang-format off
        case 0: On(Below(3), block, Pick(block)); break;
        case 1: case 2: Double(block); break;
        case 3: case 4: Append(block); break;
        case 5: If(block, depth + 1); break;
        case 6: Loop(block, depth + 1); break;
        default: Call(block, depth + 1);
      }  // clang-format on
    }
  }

  void Double(Block& block) {
    const Value x = Pick(block);
    Define(block, New(x.device, x.length), StrCat("add(", x.name(), ", ", x.name(), ")"),
           [=](const Memory& memory) {
             Elements elements = memory.at(x.id);
             for (double& element : elements) element *= 2;
             return elements;
           });
  }

  void Append(Block& block) {
    const Value x = Pick(block);
    const Value rows = On(x.device, block, Pick(block));
    Length length = x.length;
    for (const auto& [symbol, factor] : rows.length) length[symbol] += factor;
    Define(block, New(x.device, length), StrCat("append(", x.name(), ", ", rows.name(), ")"),
           [=](const Memory& memory) {
             Elements elements = memory.at(x.id);
             elements.insert(elements.end(), memory.at(rows.id).begin(), memory.at(rows.id).end());
             return elements;
           });
  }

  void If(Block& block, int depth) {
    std::vector<Block> branches(2, {block.visible});
    for (Block& branch : branches) Fill(branch, depth);
    std::vector<Values> yields(2);
    Values results;
    std::vector<std::string> symbols;
    for (int count = 1 + Below(2); count > 0; --count) {
      const Value a = yields[0].emplace_back(Pick(branches[0]));
      const Value b = yields[1].emplace_back(On(a.device, branches[1], Pick(branches[1])));
      results.push_back(New(a.device, a.length == b.length ? a.length : Fresh(symbols)));
    }
    const int taken = Below(2);
    StrAppend(&block.text, Join(results, &Value::Declaration), " = if(", taken ? "%no" : "%yes",
              ", symbols = [", absl::StrJoin(symbols, ", "), "])");
    for (const int i : {0, 1}) {
      StrAppend(&block.text, " {\n", branches[i].text, "yield ", Join(yields[i], &Value::name),
                "\n}");
    }
    Finish(block, results, [=](Memory& memory) {
      Execute(branches[taken].steps, memory);
      AssignAll(results, yields[taken], memory);
    });
  }

  // Runs twice, by carrying the next condition, or not at all.
  void Loop(Block& block, int depth) {
    Values initial, params, results, yields;
    std::vector<std::string> symbols, inner_symbols;
    Block body = {block.visible};
    for (int count = 1 + Below(3); count > 0; --count) {
      const Value x = initial.emplace_back(Pick(block));
      const bool varies = Below(2);
      body.visible.push_back(
          params.emplace_back(New(x.device, varies ? Fresh(inner_symbols) : x.length)));
      results.push_back(New(x.device, varies ? Fresh(symbols) : x.length));
    }
    Fill(body, depth);
    for (size_t i = 0; i < params.size(); ++i) {
      Value next = Pick(body);
      while (params[i].length == initial[i].length && next.length != params[i].length) {
        next = Pick(body);
      }
      yields.push_back(On(params[i].device, body, next));
    }
    const int trips = Below(4) ? 2 : 0;
    const std::string again = StrCat("%again", next_id_++);
    StrAppend(&block.text, again, "_left, ", Join(results, &Value::Declaration), " = loop(",
              trips ? "%yes" : "%no", ", %yes, ", Join(initial, &Value::name), ", symbols = [",
              absl::StrJoin(symbols, ", "), "]) (", again, ": bool[], ",
              Join(params, &Value::Declaration), ") {\n", body.text, "yield ", again, ", %no, ",
              Join(yields, &Value::name), "\n}");
    Finish(block, results, [=](Memory& memory) {
      AssignAll(params, initial, memory);
      for (int trip = 0; trip < trips; ++trip) {
        Execute(body.steps, memory);
        AssignAll(params, yields, memory);
      }
      AssignAll(results, params, memory);
    });
  }

  void Call(Block& block, int depth) {
    const Values arguments = {Pick(block), Pick(block)};
    std::vector<std::string> symbols, inner_symbols;
    Values params, results;
    for (const Value& x : arguments) params.push_back(New(x.device, Fresh(inner_symbols)));
    Block body = {params};
    Fill(body, depth);
    const Values returned = {Pick(body), Pick(body)};
    for (const Value& x : returned) results.push_back(New(x.device, Fresh(symbols)));
    const std::string name = StrCat("f", next_id_++);
    StrAppend(&callees_, "func @", name, "(", Join(params, &Value::Declaration),
              ", %yes: bool[], %no: bool[]) {\n", body.text, "return ",
              Join(returned, &Value::name), "\n}\n");
    StrAppend(&block.text, Join(results, &Value::Declaration), " = call(",
              Join(arguments, &Value::name), ", %yes, %no, callee = \"", name,
              "\", results = [f32[", absl::StrJoin(symbols, "], f32["), "]])");
    Finish(block, results, [=](Memory& memory) {
      AssignAll(params, arguments, memory);
      Execute(body.steps, memory);
      AssignAll(results, returned, memory);
    });
  }

  static void Finish(Block& block, const Values& results, std::function<void(Memory&)> step) {
    block.text += "\n";
    block.steps.push_back(std::move(step));
    block.visible.insert(block.visible.end(), results.begin(), results.end());
  }

  std::mt19937 random_;
  int next_id_ = 0;
  std::string callees_;
};

TEST(EmitRandomTest, ControlFlowAndCopiesKeepEveryValue) {
  const Tensor yes = Tensor::FromInts(DType::kBool, {}, {{1}});
  const Tensor no = Tensor::FromInts(DType::kBool, {}, {{0}});
  for (int seed = 0; seed < 500; ++seed) {
    Values params, results;
    Steps steps;
    const std::string text = Generator(seed).Module(params, results, steps);
    SCOPED_TRACE(StrCat("seed ", seed, "\n", text));
    runtime::FakeDriver driver;
    runtime::Context context(runtime::Executable::Load(ProgramOf(text), driver.finder()).value(),
                             {.guard_bytes = seed % 4 == 0 ? 64 : 0});
    for (const double k : {1, 2, 3}) {  // Launched, recorded and replayed.
      const Elements x = {k, 3 * k, 5 * k};
      const Elements y = {7 * k, 9 * k, 11 * k};
      Memory memory = {{params[0].id, x}, {params[1].id, y}};
      Execute(steps, memory);
      const std::vector<Tensor> outputs = RunOn(context, {Vector(x), Vector(y), yes, no});
      for (size_t i = 0; i < results.size(); ++i) {
        ASSERT_TRUE(outputs[i] == Vector(memory.at(results[i].id))) << "result " << i;
      }
    }
  }
}

}  // namespace
}  // namespace heddle
