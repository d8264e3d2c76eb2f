// PTX, decoded into closures. Whatever the decoder does not know, down to a modifier, is an error.

#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tests/simulator/memory.h"

namespace heddle::simulator::ptx {

// A register, a constant or a variable's address.
using Slot = int;

// A thread's asynchronous copies and products, in the groups that it has committed. The last is
// open.
struct Pending {
  struct Copy {
    Span to;
    Span from;  // Zeros make up for any that it lacks.
  };
  std::deque<std::vector<Copy>> copies{1};
  std::deque<std::vector<Span>> products{1};  // The shared memory that each reads.
  bool is_multiplying = false;
};

struct Frame {
  template <typename T>
  T Get(Slot slot) const {
    T value;
    std::memcpy(&value, &slots[slot], sizeof(value));
    return value;
  }
  template <typename T>
  void Set(Slot slot, T value) {
    slots[slot] = 0;
    std::memcpy(&slots[slot], &value, sizeof(value));
  }

  std::vector<uint64_t> slots;
  Pending& pending;
  size_t next = 0;
  bool carry = false;
};

using Step = std::function<void(Frame&)>;

struct Function {
  // A parameter or a local variable. `slot` gets its address.
  struct Variable {
    Slot slot;
    size_t offset;
    size_t bytes;
  };

  // Takes the addresses of its results, if any, and then of its arguments.
  void Call(const std::vector<void*>& parameters, Pending& pending) const;

  std::vector<uint64_t> initial;    // By slot.
  std::vector<Variable> variables;  // The results and the parameters come first.
  size_t result_count = 0;
  std::map<std::string, size_t> labels;
  std::vector<Step> steps;
};

// As `%r1`, `[%rd2+16]`, `{%f1, %f2}`, `%r1|%p1` or `(param0, param1)`.
struct Operand {
  std::vector<Slot> slots;
  int64_t offset = 0;
  std::string name;  // Of a label or a function.
};

struct Instruction {
  // Takes a modifier out, if it is there.
  bool Take(std::string_view modifier);
  // Takes out and returns the first modifier that is one of these, or else nothing.
  std::string TakeOneOf(std::initializer_list<std::string_view> choices);

  Slot slot(size_t operand) const { return operands.at(operand).slots.at(0); }

  std::string opcode;
  std::vector<std::string> modifiers;
  std::vector<Operand> operands;
  uintptr_t site = 0;
  const Function* function = nullptr;
  std::map<std::string, Function>* functions = nullptr;
};

// Each returns nothing for an opcode that is not of its kind.
Step DecodeArithmetic(Instruction& instruction);
Step DecodeMovement(Instruction& instruction);  // Of data and of control.
Step DecodeAsynchronous(Instruction& instruction);
Step DecodeProduct(Instruction& instruction);

// Where an operand in brackets points, in a state space such as "shared".
std::function<std::byte*(const Frame&)> AddressOf(const Operand& operand, std::string_view space);

}  // namespace heddle::simulator::ptx
