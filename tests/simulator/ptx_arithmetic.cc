// The instructions that only compute. Approximate ones are as exact as the C library.

#include <algorithm>
#include <array>
#include <cfenv>
#include <cmath>
#include <optional>

#include "tests/simulator/ptx.h"

namespace heddle::simulator::ptx {
namespace {

// Holds any integer of either sign.
using Int = __int128;

struct Type {
  static std::optional<Type> TakeFrom(Instruction& in) {
    const std::string name = in.TakeOneOf({"pred", "b16", "b32", "b64", "u8", "u16", "u32", "u64",
                                           "s8", "s16", "s32", "s64", "f16", "bf16", "f32", "f64"});
    if (name.empty()) return std::nullopt;
    if (name == "pred") return Type{'u', 1};
    return name == "bf16" ? Type{'B', 16} : Type{name[0], std::stoi(name.substr(1))};
  }

  bool is_float() const { return kind == 'f' || kind == 'B'; }
  Int lowest() const { return kind == 's' ? -(Int{1} << (bits - 1)) : 0; }
  Int highest() const { return (Int{1} << (bits - (kind == 's'))) - 1; }

  Int Extend(uint64_t raw) const {
    const int spare = 64 - bits;
    return kind == 's' ? Int{static_cast<int64_t>(raw << spare) >> spare}
                       : Int{raw << spare >> spare};
  }

  char kind;  // As in its name, with B for bfloat16.
  int bits;
};

constexpr Type kU32 = {'u', 32};
constexpr Type kPredicate = {'u', 1};

Int Times(Int a, Int b) {
  return static_cast<Int>(static_cast<unsigned __int128>(a) * static_cast<unsigned __int128>(b));
}
Int Ones(Int count) { return (Int{1} << count) - 1; }

// Applies `f` to the sources, which have these types.
template <size_t kCount>
Step Integer(const Instruction& in, const Type (&types)[kCount], auto f) {
  if (in.operands.size() != kCount + 1) return {};
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) -> Step {
    return [f, to = in.slot(0), from = std::array{in.slot(kIndex + 1)...},
            as = std::to_array(types)](Frame& frame) {
      frame.slots[to] = static_cast<uint64_t>(f(as[kIndex].Extend(frame.slots[from[kIndex]])...));
    };
  }(std::make_index_sequence<kCount>());
}

// add, sub and mad, with their carries.
Step Sum(Instruction& in, Type t) {
  const bool carries_in = in.opcode.ends_with('c');
  const bool carries_out = in.Take("cc");
  const bool multiplies = in.opcode.starts_with('m');
  const std::string part = multiplies ? in.TakeOneOf({"lo", "hi", "wide"}) : "";
  const Type sum = {'u', part == "wide" ? 2 * t.bits : t.bits};
  const int shift = part == "hi" ? t.bits : 0;
  const int sign = in.opcode.starts_with("sub") ? -1 : 1;
  const int adds = in.opcode == "mul" ? 0 : sign;
  return [=, to = in.slot(0), a = in.slot(1), b = in.slot(2),
          c = in.operands.back().slots[0]](Frame& frame) {
    Int first = t.Extend(frame.slots[a]);
    if (multiplies) first = Times(first, t.Extend(frame.slots[b])) >> shift;
    const Int result =
        sum.Extend(first) + adds * (sum.Extend(frame.slots[c]) + (carries_in && frame.carry));
    if (carries_out) frame.carry = result >> sum.bits != 0;
    frame.slots[to] = static_cast<uint64_t>(result);
  };
}

Step BitField(Instruction& in, Type t) {
  if (in.opcode == "bfi") {
    return Integer(in, {t, t, kU32, kU32}, [](Int a, Int b, Int at, Int length) {
      const Int mask =
          Times(Ones(std::min<Int>(length & 255, 64)), Int{1} << std::min<Int>(at & 255, 64));
      return (b & ~mask) | (Times(a, Int{1} << std::min<Int>(at & 255, 64)) & mask);
    });
  }
  return Integer(in, {t, kU32, kU32}, [t](Int a, Int at, Int length) {
    const Type field = {t.kind, static_cast<int>(std::min<Int>(length & 255, 64))};
    return field.bits == 0 ? 0 : field.Extend(a >> std::min<Int>(at & 255, 64));
  });
}

Int Permute(Int a, Int b, Int selectors) {
  Int result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    const Int byte = (b << 32 | a) >> 8 * (selectors & 7) & 255;
    result |= ((selectors & 8) != 0 ? (byte >> 7) * 255 : byte) << 8 * i;
  }
  return result;
}

// dp2a and dp4a, which multiply two halves or four bytes by as many bytes.
Step Dot(Instruction& in, Type a_type) {
  const int count = in.opcode[2] - '0';
  const int first = in.TakeOneOf({"lo", "hi"}) == "hi" ? 2 : 0;
  const Type own = {a_type.kind, 32 / count};
  const Type byte = {Type::TakeFrom(in).value().kind, 8};
  return Integer(in, {kU32, kU32, kU32}, [=](Int a, Int b, Int sum) {
    for (int i = 0; i < count; ++i)
      sum += own.Extend(a >> i * own.bits) * byte.Extend(b >> (first + i) * 8);
    return sum;
  });
}

Step IntegerStep(Instruction& in, Type t) {
  const std::string& op = in.opcode;
  if (std::ranges::count(std::array{"add", "addc", "sub", "subc", "mul", "mad", "madc"}, op) > 0)
    return Sum(in, t);
  if (op == "dp2a" || op == "dp4a") return Dot(in, t);
  if (op == "bfe" || op == "bfi") return BitField(in, t);
  // clang-format off
  if (op == "div") return Integer(in, {t, t}, [](Int a, Int b) { return b == 0 ? -1 : a / b; });
  if (op == "rem") return Integer(in, {t, t}, [](Int a, Int b) { return b == 0 ? -1 : a % b; });
  if (op == "abs") return Integer(in, {t}, [](Int a) { return a < 0 ? -a : a; });
  if (op == "neg") return Integer(in, {t}, std::negate());
  if (op == "min") return Integer(in, {t, t}, [](Int a, Int b) { return std::min(a, b); });
  if (op == "max") return Integer(in, {t, t}, [](Int a, Int b) { return std::max(a, b); });
  if (op == "and") return Integer(in, {t, t}, std::bit_and());
  if (op == "or") return Integer(in, {t, t}, std::bit_or());
  if (op == "xor") return Integer(in, {t, t}, std::bit_xor());
  if (op == "not") return Integer(in, {t}, std::bit_not());
  if (op == "shl") return Integer(in, {t, kU32}, [](Int a, Int n) { return n < 64 ? a << n : 0; });
  if (op == "shr") return Integer(in, {t, kU32}, [](Int a, Int n) { return a >> std::min<Int>(n, 64); });
  if (op == "clz") return Integer(in, {t}, [t](uint64_t a) { return t.bits - std::bit_width(a); });
  if (op == "popc") return Integer(in, {t}, std::popcount<uint64_t>);
  if (op == "prmt") return Integer(in, {t, t, t}, Permute);
  // clang-format on
  if (op != "shf") return {};
  const bool left = in.TakeOneOf({"l", "r"}) == "l";
  const bool wraps = in.TakeOneOf({"wrap", "clamp"}) == "wrap";
  return Integer(in, {t, t, kU32}, [=](Int low, Int high, Int n) {
    n = wraps ? n & 31 : std::min<Int>(n, 32);
    return (high << 32 | low) >> (left ? 32 - n : n);
  });
}

// What an instruction's modifiers do to the floats that it reads and writes.
class FloatMode {
 public:
  explicit FloatMode(Instruction& in)
      : rounding_(in.TakeOneOf({"rn", "rz", "rm", "rp", "approx", "full"})),
        flushes_(in.Take("ftz")),
        saturates_(in.Take("sat")) {}

  template <typename T>
  T Flushed(T x) const {
    return flushes_ && std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(T{0}, x) : x;
  }

  template <typename T>
  T Finish(T x) const {
    if (saturates_) return x > 0 ? std::min<T>(x, 1) : 0;
    return Flushed(x);
  }

  template <typename F>
  auto Rounded(F compute) const {
    if (direction_ == FE_TONEAREST) return compute();
    // The compiler must not move the work out from between the two changes.
    std::fesetround(direction_);
    asm volatile("" : : "r"(&compute) : "memory");
    const volatile auto result = compute();
    std::fesetround(FE_TONEAREST);
    return +result;
  }

  bool saturates() const { return saturates_; }

 private:
  std::string rounding_;
  int direction_ = rounding_ == "rz"   ? FE_TOWARDZERO
                   : rounding_ == "rm" ? FE_DOWNWARD
                   : rounding_ == "rp" ? FE_UPWARD
                                       : FE_TONEAREST;
  bool flushes_;
  bool saturates_;
};

template <typename T, size_t kCount>
Step Float(Instruction& in, auto f) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) -> Step {
    return [f, mode = FloatMode(in), to = in.slot(0),
            from = std::array{in.slot(kIndex + 1)...}](Frame& frame) {
      frame.Set<T>(to, mode.Finish<T>(mode.Rounded(
                           [&] { return f(mode.Flushed(frame.Get<T>(from[kIndex]))...); })));
    };
  }(std::make_index_sequence<kCount>());
}

template <typename T>
Step FloatStep(Instruction& in) {
  const std::string& op = in.opcode;
  if (op == "min" || op == "max") {
    return Float<T, 2>(in, [keeps_nan = in.Take("NaN"), is_min = op == "min"](T a, T b) -> T {
      if (std::isnan(a) || std::isnan(b)) return keeps_nan ? NAN : std::isnan(a) ? b : a;
      return (a == b ? std::signbit(a) : a < b) == is_min ? a : b;
    });
  }
  // clang-format off
  if (op == "add") return Float<T, 2>(in, std::plus());
  if (op == "sub") return Float<T, 2>(in, std::minus());
  if (op == "mul") return Float<T, 2>(in, std::multiplies());
  if (op == "div") return Float<T, 2>(in, std::divides());
  if (op == "neg") return Float<T, 1>(in, std::negate());
  if (op == "fma") return Float<T, 3>(in, [](T a, T b, T c) { return std::fma(a, b, c); });
  if (op == "abs") return Float<T, 1>(in, [](T a) { return std::fabs(a); });
  if (op == "rcp") return Float<T, 1>(in, [](T a) { return 1 / a; });
  if (op == "sqrt") return Float<T, 1>(in, [](T a) { return std::sqrt(a); });
  if (op == "rsqrt") return Float<T, 1>(in, [](T a) { return 1 / std::sqrt(a); });
  if (op == "ex2") return Float<T, 1>(in, [](T a) { return std::exp2(a); });
  if (op == "lg2") return Float<T, 1>(in, [](T a) { return std::log2(a); });
  if (op == "copysign") return Float<T, 2>(in, [](T a, T b) { return std::copysign(b, a); });
  // clang-format on
  return {};
}

// Holds any number of any type.
long double ValueOf(const Frame& frame, Slot slot, Type t) {
  if (!t.is_float()) return static_cast<long double>(t.Extend(frame.slots[slot]));
  if (t.bits > 16) return t.bits == 64 ? frame.Get<double>(slot) : frame.Get<float>(slot);
  return t.kind == 'f' ? static_cast<float>(frame.Get<_Float16>(slot))
                       : std::bit_cast<float>(frame.Get<uint32_t>(slot) << 16);
}

Step Compare(Instruction& in, Type t) {
  // Which of less, equal, greater and unordered make each true.
  static const std::map<std::string, int> kRelations = {
      {"lt", 1},  {"eq", 2},  {"le", 3},   {"gt", 4},   {"ne", 5},   {"ge", 6},   {"num", 7},
      {"nan", 8}, {"ltu", 9}, {"equ", 10}, {"leu", 11}, {"gtu", 12}, {"neu", 13}, {"geu", 14}};
  const int wanted = kRelations.at(in.modifiers.at(0));
  in.modifiers.erase(in.modifiers.begin());
  const auto holds = [wanted](auto a, auto b) {
    return (wanted & (a < b ? 1 : a == b ? 2 : a > b ? 4 : 8)) != 0;
  };
  if (in.operands[0].slots.size() > 1) return {};
  if (!t.is_float()) return Integer(in, {t, t}, holds);
  return [=, to = in.slot(0), a = in.slot(1), b = in.slot(2)](Frame& frame) {
    frame.slots[to] = holds(ValueOf(frame, a, t), ValueOf(frame, b, t));
  };
}

Step Convert(Instruction& in, Type to, Type from) {
  const std::string whole = in.TakeOneOf({"rni", "rzi", "rmi", "rpi"});
  const FloatMode mode(in);
  if (!to.is_float() && !from.is_float()) {
    return Integer(in, {from}, [=](Int a) {
      return mode.saturates() ? std::clamp(a, to.lowest(), to.highest()) : to.Extend(a);
    });
  }
  return [=, result = in.slot(0), source = in.slot(1)](Frame& frame) {
    long double x = ValueOf(frame, source, from);
    if (from.is_float() && from.bits == 32) x = mode.Flushed(static_cast<float>(x));
    if (!whole.empty())
      x = whole[1] == 'n'   ? std::rint(x)
          : whole[1] == 'z' ? std::trunc(x)
          : whole[1] == 'm' ? std::floor(x)
                            : std::ceil(x);
    if (!to.is_float()) {
      x = std::clamp<long double>(x, to.lowest(), to.highest());
      frame.slots[result] = std::isnan(x) ? 0 : static_cast<uint64_t>(static_cast<Int>(x));
    } else if (to.bits == 64) {
      frame.Set(result, mode.Finish(mode.Rounded([&] { return static_cast<double>(x); })));
    } else if (to.bits == 32) {
      frame.Set(result, mode.Finish(mode.Rounded([&] { return static_cast<float>(x); })));
    } else if (to.kind == 'f') {
      frame.Set(result, static_cast<_Float16>(static_cast<double>(x)));
    } else {
      frame.Set(result, static_cast<__bf16>(static_cast<float>(x)));
    }
  };
}

}  // namespace

Step DecodeArithmetic(Instruction& in) {
  const std::optional<Type> t = Type::TakeFrom(in);
  if (!t) return {};
  if (in.opcode == "setp") return Compare(in, *t);
  if (in.opcode == "cvt") return Convert(in, *t, Type::TakeFrom(in).value());
  if (in.opcode == "selp")
    return Integer(in, {*t, *t, kPredicate}, [](Int a, Int b, Int p) { return p != 0 ? a : b; });
  if (!t->is_float()) return IntegerStep(in, *t);
  return t->bits == 64 ? FloatStep<double>(in) : t->bits == 32 ? FloatStep<float>(in) : Step();
}

}  // namespace heddle::simulator::ptx
