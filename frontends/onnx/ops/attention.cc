// ONNX Runtime's fused attention ops, spelled out as a model would before it was optimised.
// Queries, keys and values are held as [batch, heads, positions, features].

#include "frontends/common/attention.h"

#include <limits>
#include <utility>

#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/quantization.h"

namespace heddle::frontend::onnx_import {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr char kOnlyGrows[] =
    "a state can only grow, so the mask must cover just it and the new tokens, and hide only "
    "padding. To go back, rewind or reset the state";

absl::Status RefuseFlags(NodeContext& c, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (c.Int(name) > 0) return Unsupported("the attribute \"", name, "\" is not supported");
  }
  return absl::OkStatus();
}

absl::Status RefuseInputsFrom(const NodeContext& c, int first) {
  for (int i = first; i < c.input_count(); ++i) {
    if (c.has_input(i)) return Unsupported(c.Describe(i), ", but input ", i, " is not supported");
  }
  return absl::OkStatus();
}

// Cuts the last axis of `x` into parts of these widths.
Outputs Unpack(NodeContext& c, const Term& x, const Exprs& widths) {
  ABSL_RETURN_IF_ERROR(x.status());
  Terms parts;
  Expr start = 0;
  for (const Expr& width : widths) {
    parts.push_back(Slice(x, x.rank() - 1, start, width));
    start = start + width;
  }
  ABSL_RETURN_IF_ERROR(c.Require(Eq(start, x.shape().back()),
                                 "the widths of the query, key and value do not add up"));
  return parts;
}

// Which keys a mask input shows. It holds a flag for each, or else each sequence's end, and then
// perhaps each one's start.
Term Visible(NodeContext& c, int input, const Expr& batch, const Expr& keys) {
  const Term& mask = c.input(input);
  if (mask.rank() == 2) return Lt(0, InsertAxis(InsertAxis(mask, 1), 1));
  if (mask.rank() == 3) return Lt(0, InsertAxis(mask, 1));
  if (mask.rank() != 1) return Unsupported(c.Describe(input), ", but must have rank 1, 2 or 3");
  const Expr has_starts = Eq(mask.dim(0), batch * 2);
  ABSL_RETURN_IF_ERROR(
      c.Require(Or(Eq(mask.dim(0), batch), has_starts),
                absl::StrCat(c.Describe(input), ", but needs one or two entries per sequence")));
  return Compute({mask}, {batch, 1, 1, keys}, [&](TeInputs in, te::Indices i) {
    const auto entry = [&](const Expr& k) { return ir::Cast(DType::kI64, in[0]({k})); };
    return And(Le(If(has_starts, entry(batch + i[0]), 0), i[3]), Lt(i[3], entry(i[0])));
  });
}

// What Attention and MultiHeadAttention share. The first `past` keys precede the first query.
Term Attend(NodeContext& c, const Terms& qkv, const Expr& past, int mask, int bias) {
  Emitter& emitter = c.emitter();
  Term scores = Scores(qkv[0], qkv[1], c.Float("scale"));
  ABSL_RETURN_IF_ERROR(scores.status());
  const Shape shape = scores.shape();
  const Term penalty = emitter.Scalar(scores.dtype(), c.Float("mask_filter_value"));
  if (c.has_input(bias)) scores = scores + Widen(c.input(bias));
  if (c.has_input(mask)) scores = scores + Select(Visible(c, mask, shape[0], shape[3]), 0, penalty);
  if (c.Flag("unidirectional")) {
    // As in ONNX Runtime, the last query sees every key, even if there are more keys than queries.
    const Term query = AppendAxes(emitter.Iota(shape[2]), 1);
    const Term visible = Or(Le(emitter.Iota(shape[3]), query + emitter.Size(past)),
                            Eq(query, emitter.Size(shape[2] - 1)));
    scores = Select(visible, scores, -kInfinity);
  }
  return MergeHeads(WeighValues(Reshape(scores, shape), qkv[2]));
}

// Attention, from the product of its first two inputs on. The other arguments are inputs' numbers.
Outputs AttendToProjection(NodeContext& c, Term projected, int mask, int cache, int bias) {
  ABSL_RETURN_IF_ERROR(RefuseFlags(c, {"do_rotary", "past_present_share_buffer"}));
  c.Ignore("rotary_embedding_dim");
  ABSL_ASSIGN_OR_RETURN(const int64_t heads, c.Count("num_heads"));
  ABSL_RETURN_IF_ERROR(c.RequireRank(0, 3));
  ABSL_RETURN_IF_ERROR(c.RequireRank(1, 2));
  const Expr& total = c.input(1).dim(1);
  const Ints given = c.Get<Ints>("qkv_hidden_sizes");
  const Exprs widths =
      given.empty() ? Exprs(3, FloorDiv(total, 3)) : Exprs(given.begin(), given.end());
  if (widths.size() != 3) return Invalid("\"qkv_hidden_sizes\" needs 3 entries");

  if (c.has_input(2)) projected = projected + c.Shaped(2, {total});
  ABSL_ASSIGN_OR_RETURN(Terms qkv, Unpack(c, projected, widths));
  for (Term& part : qkv) part = SplitHeads(part, heads);
  Expr past = 0;
  if (c.has_input(cache)) {
    ABSL_RETURN_IF_ERROR(c.RequireRank(cache, 5));
    past = c.input(cache).dim(3);
    for (int k = 1; k < 3; ++k) qkv[k] = Concat({At(c.input(cache), 0, k - 1), qkv[k]}, 2);
  }
  const Term y = Attend(c, qkv, past, mask, bias);
  if (!c.has_output(1)) return Terms{y};
  return Terms{y, Concat({InsertAxis(qkv[1], 0), InsertAxis(qkv[2], 0)}, 0)};
}

Outputs ConvertAttention(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(RefuseInputsFrom(c, 6));
  return AttendToProjection(c, Matmul(c.input(0), c.input(1)), /*mask=*/3, /*cache=*/4, /*bias=*/5);
}

Outputs ConvertQAttention(NodeContext& c) {
  const Term sums = Matmul(Centered(c, c.input(0), 6, 1), Centered(c, c.input(1), 7, 0));
  const Term scale = Widen(AsScalar(c.input(3))) * Widen(PerSlice(c.input(4), 0));
  const Term projected = (sums.As(DType::kF32) * scale).As(c.input(2).dtype());
  return AttendToProjection(c, projected, /*mask=*/5, /*cache=*/8, /*bias=*/c.input_count());
}

Outputs ConvertMultiHeadAttention(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(RefuseInputsFrom(c, 8));
  ABSL_ASSIGN_OR_RETURN(const int64_t heads, c.Count("num_heads"));
  if (!c.has_input(1) || !c.has_input(2)) {
    return Unsupported("packed keys and values are not supported");
  }
  ABSL_RETURN_IF_ERROR(c.RequireRank(0, 3));
  // Keys and values that are split into heads come from a cache, and have had their bias.
  const bool cached = c.input(1).rank() == 4;
  ABSL_RETURN_IF_ERROR(c.RequireRank(1, cached ? 4 : 3));
  ABSL_RETURN_IF_ERROR(c.RequireRank(2, cached ? 4 : 3));
  const int fresh = cached ? 1 : 3;

  Terms qkv = {c.input(0), c.input(1), c.input(2)};
  if (c.has_input(3)) {
    ABSL_RETURN_IF_ERROR(c.RequireRank(3, 1));
    const Expr& width = qkv[0].dim(2);
    ABSL_ASSIGN_OR_RETURN(const Terms biases,
                          Unpack(c, c.input(3), {width, width, c.input(3).dim(0) - width * 2}));
    for (int k = 0; k < fresh; ++k) qkv[k] = qkv[k] + biases[k];
  }
  for (int k = 0; k < fresh; ++k) qkv[k] = SplitHeads(qkv[k], heads);
  Expr past = 0;
  if (c.has_input(6) != c.has_input(7)) return Invalid("past keys and values go together");
  if (c.has_input(6)) {
    ABSL_RETURN_IF_ERROR(c.RequireRank(6, 4));
    past = c.input(6).dim(2);
    for (int k = 1; k < 3; ++k) qkv[k] = Concat({c.input(5 + k), qkv[k]}, 2);
  }
  return Terms{Attend(c, qkv, past, /*mask=*/4, /*bias=*/5), qkv[1], qkv[2]};
}

// Turns pairs of the first features of `x` by the angles of `positions`, which is [batch,
// positions]. The inputs `cosines` and the next have a row for each position and a column for each
// pair.
Term Rotate(NodeContext& c, const Term& x, const Term& positions, int cosines, bool interleaved) {
  ABSL_RETURN_IF_ERROR(StatusOf({x, positions}));
  ABSL_RETURN_IF_ERROR(c.RequireRank(cosines, 2));
  const Shape& table = c.input(cosines).shape();
  const Expr& pairs = table[1];
  ABSL_RETURN_IF_ERROR(
      c.Require(Le(pairs * 2, x.dim(3)), "there are more angles than pairs of features"));
  const Term rows = BroadcastTo(positions, {x.dim(0), x.dim(2)});
  return RotatePairs(x, Gather(c.input(cosines), rows, 0),
                     Gather(c.Shaped(cosines + 1, table), rows, 0), interleaved);
}

Term ConvertRotaryEmbedding(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(RefuseFlags(c, {"is_packed_batching"}));
  if (c.Float("scale") != 1) return Unsupported("the attribute \"scale\" is not supported");
  const bool merged = c.input().rank() == 3;
  if (!merged) ABSL_RETURN_IF_ERROR(c.RequireRank(0, 4));
  ABSL_RETURN_IF_ERROR(c.RequireRank(2, 2));
  const Expr covered = c.input(2).dim(1) * 2;
  const int64_t turned = c.Int("rotary_embedding_dim");
  c.Ignore("num_heads");
  Term x = c.input();
  if (merged) {
    Expr heads = ir::Simplify(Max(FloorDiv(x.dim(2), Max(covered, 1)), 1));
    if (turned != 0) {
      ABSL_ASSIGN_OR_RETURN(heads, c.Count("num_heads"));
    }
    x = SplitHeads(x, heads);
    ABSL_RETURN_IF_ERROR(x.status());
  }
  ABSL_RETURN_IF_ERROR(c.Require(Eq(covered, turned == 0 ? x.dim(3) : turned),
                                 "the caches need a column for each pair of rotated features"));
  // One number is the position of the first token.
  const Term& ids = c.input(1);
  const Term positions = ids.rank() == 2 ? ids : AsScalar(ids) + c.emitter().Iota(x.dim(2));
  const Term y = Rotate(c, x, positions, 2, c.Flag("interleaved"));
  return merged ? MergeHeads(y) : y;
}

// The op takes an i32 where exporters have a dimension, which is known only ahead of their cast.
Term BeforeNarrowing(const Term& size) {
  const ir::Node* cast = ir::DefinedBy(*size.result(), ops::kCast);
  if (!cast || cast->operands[0]->type.dtype != DType::kI64) return size;
  return {size.emitter(), cast->operands[0]};
}

// A cache of `capacity` positions: each sequence's first `kept` of `past`, then `fresh`, then
// zeros.
Term Extend(const Term& past, const Term& kept, const Term& fresh, const Expr& capacity) {
  ABSL_RETURN_IF_ERROR(fresh.status());
  const Shape shape = {fresh.dim(0), fresh.dim(1), capacity, fresh.dim(3)};
  return Compute({past, kept, fresh}, shape, [&](TeInputs in, te::Indices i) {
    const Expr offset = i[2] - in[1]({i[0]});
    return If(Lt(offset, 0), in[0](i),
              If(Lt(offset, fresh.dim(2)), in[2]({i[0], i[1], offset, i[3]}),
                 ir::Constant(fresh.dtype(), 0)));
  });
}

// The same for a state, in which sequences of any lengths end together, so that it can grow in
// place. Each starts after its `gaps` zeros.
Term ExtendAtTheEnd(const Term& past, const Term& gaps, const Term& kept, const Term& fresh) {
  ABSL_RETURN_IF_ERROR(fresh.status());
  const Expr& end = past.dim(2);
  const Shape shape = {fresh.dim(0), fresh.dim(1), end + fresh.dim(2), fresh.dim(3)};
  return Compute({past, gaps, kept, fresh}, shape, [&](TeInputs in, te::Indices i) {
    const Expr zero = ir::Constant(fresh.dtype(), 0);
    const Expr gap = in[1]({i[0]});
    const Expr offset = i[2] - gap - in[2]({i[0]});
    const Expr last_of_gap = If(InRange(gap - 1, end), in[0]({i[0], 0, gap - 1, 0}), zero);
    const Expr added = If(InRange(offset, fresh.dim(2)), in[3]({i[0], i[1], offset, i[3]}), zero);
    return If(Lt(i[2], end), in[0](i),
              If(Eq(last_of_gap, zero), added, ir::Fail(fresh.dtype(), kOnlyGrows)));
  });
}

Outputs ConvertGroupQueryAttention(NodeContext& c) {
  Emitter& emitter = c.emitter();
  ABSL_RETURN_IF_ERROR(RefuseFlags(c, {"qk_output"}));
  ABSL_RETURN_IF_ERROR(RefuseInputsFrom(c, 12));
  ABSL_ASSIGN_OR_RETURN(const int64_t heads, c.Count("num_heads"));
  ABSL_ASSIGN_OR_RETURN(const int64_t groups, c.Count("kv_num_heads"));
  if (heads % groups != 0) return Invalid("\"kv_num_heads\" must divide \"num_heads\"");
  for (const int first : {1, 3, 7}) {
    if (c.has_input(first) != c.has_input(first + 1)) {
      return Invalid("its inputs ", first, " and ", first + 1, " go together");
    }
  }
  ABSL_RETURN_IF_ERROR(c.RequireRank(0, 3));
  const Term& x = c.input();
  const Expr& batch = x.dim(0);
  const Expr& queries = x.dim(1);
  const Expr features = FloorDiv(x.dim(2), c.has_input(1) ? heads : heads + 2 * groups);
  const Shape per_group = {batch, queries, features * groups};
  Terms qkv;
  if (c.has_input(1)) {
    qkv = {x, c.Shaped(1, per_group), c.Shaped(2, per_group)};
  } else {
    ABSL_ASSIGN_OR_RETURN(qkv, Unpack(c, x, {features * heads, per_group[2], per_group[2]}));
  }
  for (int k = 0; k < 3; ++k) qkv[k] = SplitHeads(qkv[k], k == 0 ? heads : groups);

  // The sequences of a first prompt may be padded at their ends. Later, they all grow alike.
  if (c.has_input(3)) ABSL_RETURN_IF_ERROR(c.RequireRank(3, 4));
  const Shape cache = {batch, groups, c.has_input(3) ? c.input(3).dim(2) : 0, features};
  ABSL_ASSIGN_OR_RETURN(const Expr longest, emitter.ReadScalar(BeforeNarrowing(c.input(6))));
  const bool ends_together = c.is_state(3) && c.is_state(4) && !c.has_input(10);
  const Expr capacity = ir::Simplify(ends_together ? cache[2] + queries : Max(longest, cache[2]));
  if (ends_together) ABSL_RETURN_IF_ERROR(c.Require(Eq(longest, capacity), kOnlyGrows));
  const Term lengths = Reshape(c.input(5), {batch}).As(DType::kI64) + 1;
  const Term kept = Compute({lengths}, {batch}, [&](TeInputs in, te::Indices i) {
    const Expr count = Select(Eq(longest, queries), 0, in[0](i) - queries);
    return If(And(InRange(count, cache[2] + 1), InRange(in[0](i), capacity + 1)), count,
              ir::Fail(DType::kI64, "a sequence's length does not fit the cache"));
  });
  const Term positions = AppendAxes(kept, 1) + emitter.Iota(queries);
  const Term gaps =
      ends_together ? emitter.Size(capacity) - lengths : emitter.Zeros(DType::kI64, {batch});

  const bool interleaved = c.Flag("rotary_interleaved");
  if (c.Flag("do_rotary")) {
    if (!c.has_input(7)) return Invalid("\"do_rotary\" needs the caches of cosines and sines");
    const Term angles = c.has_input(9) ? c.Shaped(9, {batch, queries}) : positions;
    for (int k = 0; k < 2; ++k) qkv[k] = Rotate(c, qkv[k], angles, 7, interleaved);
  }
  for (int k = 1; k < 3; ++k) {
    const Term past = c.has_input(3) ? c.Shaped(2 + k, cache) : emitter.Zeros(x.dtype(), cache);
    qkv[k] = ends_together ? ExtendAtTheEnd(past, gaps, kept, qkv[k])
                           : Extend(past, kept, qkv[k], capacity);
  }

  // An axis for the heads within a group lets them share its keys and values by broadcasting.
  const Term grouped = Reshape(qkv[0], {batch, groups, heads / groups, queries, features});
  Term scores = Scores(grouped, InsertAxis(qkv[1], 2), c.Float("scale"));
  if (const double cap = c.Float("softcap"); cap > 0) scores = Tanh(scores / cap) * cap;
  if (c.has_input(10)) {
    // It has a column for each key so far, and the cache may have room for more.
    ABSL_RETURN_IF_ERROR(c.RequireRank(10, 4));
    const Term bias = BroadcastTo(Widen(c.input(10)), {batch, heads, queries, c.input(10).dim(3)});
    const Exprs room = {0, 0, 0, ir::Simplify(capacity - bias.dim(3))};
    const Term padded =
        Apply(ops::kPad, {bias, bias.Like(0)}, {{"before", Exprs(4, 0)}, {"after", room}});
    scores = scores + Reshape(padded, scores.shape());
  }
  // A query that is padding sees what the last real one does.
  const Term last = Min(positions, AppendAxes(Max(lengths - 1, 0), 1));
  const int64_t window = c.Int("local_window_size");
  const bool is_causal = c.Flag("causal");
  ABSL_RETURN_IF_ERROR(scores.status());
  // As one op, the mask is never stored, though all layers have the same.
  scores = Compute(
      {scores, is_causal ? last : BroadcastTo(AppendAxes(lengths - 1, 1), last.shape()), gaps},
      scores.shape(), [&](TeInputs in, te::Indices i) {
        const Expr gap = ends_together ? in[2]({i[0]}) : 0;
        const Expr own = in[1]({i[0], i[3]}) + gap;
        const Expr is_near = window > 0 ? Lt(own - window, i[4]) : ir::Bool(true);
        return Select(And(And(Le(gap, i[4]), Le(i[4], own)), is_near), in[0](i),
                      ir::Constant(scores.dtype(), -kInfinity));
      });
  Term y = WeighValues(scores, InsertAxis(qkv[2], 2));
  // A sink takes its share of each softmax as if it were a key, but has no value.
  if (c.Int("smooth_softmax") > 0 || c.has_input(11)) {
    const Term sink = c.has_input(11)
                          ? Reshape(Widen(c.Shaped(11, {heads})), {groups, heads / groups, 1, 1})
                          : scores.Like(0);
    const Term top = Reduce(scores, "max", {4});
    y = (Widen(y) * Sigmoid(top + Log(Reduce(Exp(scores - top), "add", {4})) - sink)).As(y.dtype());
  }
  // The window counts the query's own key, so an empty one sees nothing.
  if (window == 0) y = emitter.Zeros(y.dtype(), y.shape());
  return Terms{MergeHeads(Reshape(y, {batch, heads, queries, features})), qkv[1], qkv[2]};
}

Schema AttentionSchema() {
  return MakeSchema({Reals("input"), Reals("weights"), Reals("bias?"), Integers("mask_index?"),
                     Reals("past?"), Reals("attention_bias?"), Further()},
                    2,
                    {{"do_rotary", kNo},
                     {"mask_filter_value", -10000.0},
                     {"past_present_share_buffer", kNo},
                     {"qkv_hidden_sizes", Ints()},
                     {"rotary_embedding_dim", kNo},
                     {"scale", 0.0},
                     {"unidirectional", kNo}},
                    {"num_heads"});
}

Schema GroupQueryAttentionSchema() {
  return MakeSchema(
      {Reals("query"), Reals("key?"), Reals("value?"), Reals("past_key?"), Reals("past_value?"),
       Integers("seqlens_k"), Integers("total_sequence_length"), Reals("cos_cache?"),
       Reals("sin_cache?"), Typed("position_ids?", {DType::kI64}), Reals("attention_bias?"),
       Reals("head_sink?"), Further()},
      4,
      {{"causal", int64_t{1}},
       {"do_rotary", kNo},
       {"local_window_size", int64_t{-1}},
       {"qk_output", kNo},
       {"rotary_interleaved", kNo},
       {"scale", 0.0},
       {"smooth_softmax", kNo},
       {"softcap", 0.0}},
      {"kv_num_heads", "num_heads"});
}

Schema MultiHeadAttentionSchema() {
  return MakeSchema({Reals("query"), Reals("key?"), Reals("value?"), Reals("bias?"),
                     Integers("key_padding_mask?"), Reals("attention_bias?"), Reals("past_key?"),
                     Reals("past_value?"), Further()},
                    4, {{"mask_filter_value", -10000.0}, {"scale", 0.0}, {"unidirectional", kNo}},
                    {"num_heads"});
}

Schema QAttentionSchema() {
  return MakeSchema(
      {Bytes("input", "T1"), Bytes("weight", "T2"), Reals("bias"), Reals("input_scale"),
       Reals("weight_scale"), Integers("mask_index?"), Bytes("input_zero_point?", "T1"),
       Bytes("weight_zero_point?", "T2"), Reals("past?")},
      2,
      {{"do_rotary", kNo},
       {"mask_filter_value", -10000.0},
       {"past_present_share_buffer", kNo},
       {"scale", 0.0},
       {"unidirectional", kNo}},
      {"num_heads"});
}

Schema RotaryEmbeddingSchema() {
  return MakeSchema(
      {Reals("input"), Integers("position_ids"), Reals("cos_cache"), Reals("sin_cache")}, 1,
      {{"interleaved", kNo},
       {"is_packed_batching", kNo},
       {"num_heads", kNo},
       {"rotary_embedding_dim", kNo},
       {"scale", 1.0}});
}

constexpr Converter kConverters[] = {
    {"com.microsoft.Attention", ConvertAttention, AttentionSchema},
    {"com.microsoft.GroupQueryAttention", ConvertGroupQueryAttention, GroupQueryAttentionSchema},
    {"com.microsoft.MultiHeadAttention", ConvertMultiHeadAttention, MultiHeadAttentionSchema},
    {"com.microsoft.QAttention", ConvertQAttention, QAttentionSchema},
    {"com.microsoft.RotaryEmbedding", ConvertRotaryEmbedding, RotaryEmbeddingSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
