#include "frontends/common/lookup.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <random>
#include <vector>

#include "absl/status/status_macros.h"
#include "frontends/common/cast.h"
#include "frontends/common/emitter.h"

namespace heddle::frontend {
namespace {

constexpr int64_t kNanKey = -1;  // The bits of one of them.

// A table with a place for every key in its range, if that is less than so many times their number.
constexpr uint64_t kSparsest = 8;

// A perfect hash, by hash and displace. The top bits of a key's product with `multiplier` name its
// bucket, and the next bits a slot. Each bucket has bits to flip in that, which take all of its
// keys to slots of their own.
struct PerfectHash {
  static std::optional<PerfectHash> Try(const LookupTable& table, uint64_t multiplier) {
    const int bits = std::bit_width(table.size() + table.size() / 4);
    PerfectHash hash = {multiplier, bits, Ints(size_t{1} << bits)};
    std::vector<Ints> buckets(hash.flips.size());
    for (const auto& [key, value] : table) {
      Ints& slots = buckets[hash.BucketOf(key)];
      if (std::ranges::count(slots, hash.SlotOf(key)) > 0) return std::nullopt;
      slots.push_back(hash.SlotOf(key));
    }
    // The largest go first, while there is most room.
    Ints order = AxisRange(0, static_cast<int>(buckets.size()));
    std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return buckets[i].size(); });
    std::vector<bool> taken(buckets.size());
    for (const int64_t bucket : order) {
      int64_t& flip = hash.flips[bucket];
      while (std::ranges::any_of(buckets[bucket],
                                 [&](int64_t slot) -> bool { return taken[slot ^ flip]; })) {
        if (++flip == std::ssize(taken)) return std::nullopt;
      }
      for (const int64_t slot : buckets[bucket]) taken[slot ^ flip] = true;
    }
    return hash;
  }

  int64_t BucketOf(uint64_t key) const {
    return static_cast<int64_t>(key * multiplier >> (64 - bits));
  }
  int64_t SlotOf(uint64_t key) const {
    return static_cast<int64_t>(key * multiplier << bits >> (64 - bits)) ^ flips[BucketOf(key)];
  }

  Expr SlotOf(const Expr& key, const te::Tensor& flips_table) const {
    const Expr product =
        ir::Cast(DType::kU64, key) * ir::Int(DType::kU64, static_cast<int64_t>(multiplier));
    const auto top = [&](const Expr& word) { return ir::Cast(DType::kI64, Shr(word, 64 - bits)); };
    return Make(ir::ExprKind::kXor,
                {top(Shl(product, bits)), ir::Cast(DType::kI64, flips_table({top(product)}))});
  }

  uint64_t multiplier;
  int bits;
  Ints flips;  // By bucket.
};

Term LookUpByHash(const LookupTable& table, const Term& keys, int64_t missing) {
  // More than half of all multipliers work.
  std::mt19937_64 random;
  std::optional<PerfectHash> hash;
  while (!hash) hash = PerfectHash::Try(table, random() | 1);
  const int64_t slots = std::ssize(hash->flips);
  Ints entries(2 * slots, missing);
  for (const auto& [key, value] : table)
    std::ranges::copy(std::array{key, value}, &entries[2 * hash->SlotOf(key)]);
  Emitter& emitter = keys.emitter();
  const Terms operands = {keys,
                          emitter.Constant(Tensor::FromInts(DType::kI32, {slots}, hash->flips)),
                          emitter.Constant(Tensor::FromInts(DType::kI64, {slots, 2}, entries))};
  return Compute(operands, keys.shape(), [&](TeInputs in, te::Indices i) {
    const Expr slot = hash->SlotOf(in[0](i), in[1]);
    return Select(Eq(in[2]({slot, 0}), in[0](i)), in[2]({slot, 1}), missing);
  });
}

// The table has one more place, for all other keys.
Term LookUpDirectly(const LookupTable& table, const Term& keys, int64_t missing) {
  const int64_t least = table.begin()->first;
  const int64_t range = table.rbegin()->first - least + 1;
  Ints values(range + 1, missing);
  for (const auto& [key, value] : table) values[key - least] = value;
  const Term constant = keys.emitter().Constant(Tensor::FromInts(DType::kI64, {range + 1}, values));
  return Compute({keys, constant}, keys.shape(), [&](TeInputs in, te::Indices i) {
    const Expr offset = ir::Cast(DType::kU64, in[0](i)) - ir::Int(DType::kU64, least);
    return in[1]({ir::Cast(DType::kI64, Min(offset, ir::Int(DType::kU64, range)))});
  });
}

}  // namespace

Term KeysOf(const Term& x) {
  ABSL_RETURN_IF_ERROR(x.status());
  if (x.dtype() == DType::kString) return Bitcast(x, DType::kI64);
  if (!IsFloat(x.dtype())) return x.As(DType::kI64);
  return Select(Eq(x, x), Select(Eq(x, 0), 0, Bitcast(x.As(DType::kF64), DType::kI64)), kNanKey);
}

int64_t KeyAt(const Tensor& tensor, int64_t index) {
  if (!IsFloat(tensor.dtype())) return tensor.IntAt(index);
  const double value = tensor.FloatAt(index);
  if (std::isnan(value)) return kNanKey;
  return value == 0 ? 0 : std::bit_cast<int64_t>(value);
}

Term Lookup(const LookupTable& table, const Term& keys, int64_t missing) {
  ABSL_RETURN_IF_ERROR(keys.status());
  if (table.empty()) return BroadcastTo(keys.emitter().Size(missing), keys.shape());
  const uint64_t span = static_cast<uint64_t>(table.rbegin()->first) - table.begin()->first;
  return (span < kSparsest * table.size() ? LookUpDirectly : LookUpByHash)(table, keys, missing);
}

}  // namespace heddle::frontend
