// A number is stored as it is in memory, a string or vector as its length and then its elements, a
// variant as its index and then its value, and a struct as the fields that Fields() lists.
//
// Files of every released version must go on loading. So a new field, instruction or enumerator
// raises kFormatVersion, and the decoder must then leave that field at its default in
// a file of an earlier version. Nothing is ever removed, reordered or resized.

#include "runtime/format/program_codec.h"

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

namespace heddle::runtime {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;

// Lets one list of fields serve both the encoder, which sees constants, and the decoder.
template <typename T, typename Struct>
concept Is = std::same_as<std::remove_const_t<T>, Struct>;

auto Fields(Is<Size> auto& x) { return std::tie(x.kind, x.value, x.operands); }
auto Fields(Is<NamedSize> auto& x) { return std::tie(x.name, x.size); }
auto Fields(Is<Buffer> auto& x) {
  return std::tie(x.kind, x.index, x.bytes, x.first_use, x.last_use, x.device);
}
auto Fields(Is<Kernel> auto& x) {
  return std::tie(x.symbol, x.failures, x.device, x.threads, x.code);
}
auto Fields(Is<Code> auto& x) { return std::tie(x.architecture, x.features, x.image); }
auto Fields(Is<DeviceSpec> auto& x) { return std::tie(x.driver, x.ordinal); }
auto Fields(Is<Launch> auto& x) {
  return std::tie(x.kernel, x.buffers, x.sizes, x.tasks, x.scratch_bytes, x.label, x.flops);
}
auto Fields(Is<Allocate> auto& x) { return std::tie(x.buffer); }
auto Fields(Is<Release> auto& x) { return std::tie(x.buffer); }
auto Fields(Is<Move> auto& x) { return std::tie(x.from, x.to); }
auto Fields(Is<Append> auto& x) { return std::tie(x.from, x.to, x.bytes); }
auto Fields(Is<Copy> auto& x) { return std::tie(x.from, x.to, x.bytes, x.between_nodes); }
auto Fields(Is<Await> auto& x) { return std::tie(x.buffer); }
auto Fields(Is<ComputeSize> auto& x) { return std::tie(x.size); }
auto Fields(Is<SetSize> auto& x) { return std::tie(x.variable, x.value); }
auto Fields(Is<LoadSize> auto& x) { return std::tie(x.variable, x.buffer, x.dtype, x.element); }
auto Fields(Is<Check> auto& x) { return std::tie(x.condition, x.message, x.shown); }
auto Fields(Is<Guard> auto& x) { return std::tie(x.choice, x.value, x.assumed, x.likely_values); }
auto Fields(Is<JumpUnless> auto& x) { return std::tie(x.condition, x.target); }
auto Fields(Is<HostCall::Operand> auto& x) { return std::tie(x.dtype, x.shape, x.buffer); }
auto Fields(Is<HostCall> auto& x) {
  return std::tie(x.function, x.inputs, x.outputs, x.variables, x.node, x.label);
}
auto Fields(Is<Call> auto& x) {
  return std::tie(x.function, x.arguments, x.dimensions, x.results, x.variables, x.node);
}
auto Fields(Is<Return> auto& x) { return std::tie(x.results, x.dimensions); }
auto Fields(Is<Range> auto& x) { return std::tie(x.begin, x.end); }
auto Fields(Is<Function> auto& x) {
  return std::tie(x.instructions, x.sizes, x.buffers, x.parameters, x.variables);
}
auto Fields(Is<Port> auto& x) { return std::tie(x.name, x.dtype, x.shape, x.buffer, x.role); }
auto Fields(Is<State> auto& x) { return std::tie(x.input, x.output); }
auto Fields(Is<Weight> auto& x) { return std::tie(x.name, x.dtype, x.shape, x.constant); }
auto Fields(Is<Initializer> auto& x) { return std::tie(x.name, x.dtype, x.shape, x.is_input); }
auto Fields(Is<Speculation> auto& x) {
  return std::tie(x.trusts_names, x.unranked, x.is_stub, x.initializers);
}
auto Fields(Is<Constant> auto& x) { return std::tie(x.bytes); }
// These are all that version 1 has. EncodePrograms shows what later ones add.
auto Fields(Is<Program> auto& x) {
  return std::tie(x.inputs, x.outputs, x.states, x.weights, x.sizes, x.buffers, x.instructions,
                  x.functions, x.host_functions, x.kernels, x.code, x.devices, x.strings,
                  x.constants);
}
auto Fields(Is<std::array<SizeId, 3>> auto& x) { return std::tie(x[0], x[1], x[2]); }

struct Encoder {
  void Write(const std::string& text) {
    Write(uint64_t{text.size()});
    out += text;
  }

  template <typename T>
  void Write(const std::vector<T>& elements) {
    Write(uint64_t{elements.size()});
    for (const T& element : elements) Write(element);
  }

  void Write(const Instruction& instruction) {
    Write(static_cast<uint8_t>(instruction.index()));
    std::visit([&](const auto& alternative) { Write(alternative); }, instruction);
  }

  template <typename T>
  void Write(const T& value) {
    if constexpr (Number<T>) {
      out.append(reinterpret_cast<const char*>(&value), sizeof(value));
    } else {
      std::apply([&](const auto&... fields) { (Write(fields), ...); }, Fields(value));
    }
  }

  std::string out;
};

// Each Read returns false if the input ends too soon or makes no sense.
struct Decoder {
  bool Read(bool& flag) {
    uint8_t byte = 0;
    if (!Read(byte) || byte > 1) return false;
    flag = byte == 1;
    return true;
  }

  bool Read(std::string& text) {
    uint64_t length = 0;
    if (!Read(length) || length > in.size()) return false;
    text = in.substr(0, length);
    in.remove_prefix(length);
    return true;
  }

  template <typename T>
  bool Read(std::vector<T>& elements) {
    uint64_t length = 0;
    if (!Read(length)) return false;
    // Grown one by one, so that a wild length runs out of input rather than out of memory.
    while (elements.size() < length) {
      if (!Read(elements.emplace_back())) return false;
    }
    return true;
  }

  template <typename... Alternatives>
  bool Read(std::variant<Alternatives...>& variant) {
    uint8_t index = 0;
    if (!Read(index)) return false;
    int candidate = 0;
    return ((candidate++ == index && Read(variant.template emplace<Alternatives>())) || ...);
  }

  template <typename T>
  bool Read(T& value) {
    if constexpr (Number<T>) {
      if (in.size() < sizeof(value)) return false;
      std::memcpy(&value, in.data(), sizeof(value));
      in.remove_prefix(sizeof(value));
      return true;
    } else {
      return std::apply([&](auto&... fields) { return (Read(fields) && ...); }, Fields(value));
    }
  }

  std::string_view in;
};

}  // namespace

std::string EncodePrograms(std::span<const Program> programs, const std::vector<int64_t>& offsets) {
  Encoder encoder;
  encoder.Write(uint64_t{programs.size()});
  for (const Program& program : programs) {
    encoder.Write(program);
    encoder.Write(program.speculation);
    encoder.Write(program.origin);
    for (const State& state : program.states) encoder.Write(state.growing_axis);
  }
  encoder.Write(offsets);
  return std::move(encoder.out);
}

std::optional<DecodedPrograms> DecodePrograms(std::string_view bytes, uint32_t version) {
  Decoder decoder{bytes};
  const auto read_since_2 = [&](auto& field) { return version < 2 || decoder.Read(field); };
  DecodedPrograms decoded;
  uint64_t count = 1;
  if (!read_since_2(count) || count == 0) return std::nullopt;
  while (decoded.programs.size() < count) {
    Program& program = decoded.programs.emplace_back();
    bool ok =
        decoder.Read(program) && read_since_2(program.speculation) && read_since_2(program.origin);
    for (State& state : program.states) ok = ok && read_since_2(state.growing_axis);
    if (!ok) return std::nullopt;
  }
  if (!read_since_2(decoded.offsets)) return std::nullopt;
  return decoded;
}

}  // namespace heddle::runtime
