#include "compiler/emit/buffer_assignment.h"

#include <algorithm>
#include <ranges>

#include "compiler/emit/memory_space.h"
#include "ir/expr_walk.h"
#include "ir/ops.h"

namespace heddle {
namespace {

using ir::Expr;
using ir::Node;
using ir::Value;

// A producer whose rows were shorter than this would store a few bytes to each cache line.
constexpr int64_t kShortestRun = 8;
// A tensor with fewer elements than this is quicker computed whole than piece by piece.
constexpr int64_t kFewestElements = 1024;

// The view of a tensor of `shape` that holds the elements of `piece`, in their order, if strides
// can say that. `whole` is the view of what that is a piece of.
std::optional<View> ViewOfPiece(const ir::Shape& shape, const te::Piece& piece, const View& whole) {
  std::vector<ir::Axis> axes;
  for (const Expr& extent : shape) axes.push_back(ir::MakeAxis("i", extent));
  const Expr flat = ir::FlattenIndex(ir::Vars(axes), shape);
  const std::vector<Expr> indices = shape == piece.tensor.shape()
                                        ? ir::Vars(axes)
                                        : ir::UnflattenIndex(flat, piece.tensor.shape());
  const Expr position = ir::Simplifier(axes).Simplify(View{whole.strides}.Position(indices));

  View view = {.offset = ir::Simplify(whole.Position(piece.origin))};
  for (const ir::Axis& axis : axes) {
    const std::optional<Expr> stride = ir::Stride(position, axis.var);
    if (!stride || !ir::IsSizeExpr(*stride)) return std::nullopt;
    view.strides.push_back(*stride);
  }
  return view;
}

bool HasLongRuns(const ir::Shape& shape, const View& view) {
  Expr run = 1;
  for (size_t dim = shape.size(); dim-- > 0;) {
    if (shape[dim] != 1 && view.strides[dim] != run) return ir::Estimate(run) >= kShortestRun;
    run = ir::Simplify(run * shape[dim]);
  }
  return true;
}

}  // namespace

class BufferAssignment::Planner {
 public:
  Planner(BufferAssignment& result, const Computations& computations)
      : result_(result), computations_(computations) {}

  void Plan(const ir::Function& function) {
    Survey(function.body);
    // A concatenation has its own place before it gives any to its operands.
    for (const Node* node : std::views::reverse(kernels_)) Cut(*node);
  }

 private:
  struct Place {
    const ir::Block* block;
    int time;
  };

  bool TakesViews(const Node& node) const {
    const auto found = computations_.find(&node);
    return found != computations_.end() && found->second.shares_buffers &&
           node.op != &ir::ops::kScatter && !node.results.empty() &&
           !result_.IsReshape(node.result());
  }

  // The operand that the one result of `program`, or a piece of that, is a reshape of.
  static const Value* ReshapedOperand(const Node& node, const te::Program& program,
                                      const te::Tensor& tensor) {
    const std::optional<te::Tensor> input = te::ReshapedBy(tensor, program.requirements);
    if (!input) return nullptr;
    return node.operands[std::ranges::find(program.inputs, *input) - program.inputs.begin()];
  }

  void NoteSymbols(const std::vector<std::unique_ptr<Value>>& values) {
    for (const auto& value : values) {
      for (const Expr& e : ir::PostOrder(value->type.shape)) known_since_.try_emplace(e, now_);
    }
  }

  void Survey(const ir::Block& block) {
    NoteSymbols(block.params);
    for (const Node& node : block.nodes) {
      const auto computation = computations_.find(&node);
      if (computation == computations_.end()) {
        for (const ir::Block& inner : node.blocks) Survey(inner);
      } else if (const te::Program& program = computation->second.program;
                 program.outputs.size() == 1) {
        if (const Value* operand = ReshapedOperand(node, program, program.outputs[0]))
          result_.reshapes_[node.result()] = operand;
      }
      ++now_;
      NoteSymbols(node.results);
      if (TakesViews(node)) {
        places_[kernels_.emplace_back(&node)] = {&block, now_};
      } else {
        dense_.insert(node.operands.begin(), node.operands.end());
      }
    }
    dense_.insert(block.results.begin(), block.results.end());
  }

  // Whether the producer of `value` can write to the buffer of `root`, which must exist by then.
  bool CanLodge(const Value* value, const Value* root) const {
    const auto place = places_.find(value->node);
    if (place == places_.end() || dense_.contains(value) || result_.lodgings_.contains(value) ||
        place->second.block != places_.at(root->node).block || value->device != root->device) {
      return false;
    }
    return std::ranges::all_of(ir::PostOrder(root->type.shape), [&](const Expr& e) {
      return !e.is(ir::ExprKind::kSymbol) || known_since_.at(e) <= place->second.time;
    });
  }

  // Whether `operand` lies just where `piece` of a value would, if that had this lodging.
  bool LiesAt(const Value* operand, const te::Piece& piece, const Lodging& whole) const {
    const auto own = result_.lodgings_.find(operand);
    if (own == result_.lodgings_.end() || own->second.root != whole.root) return false;
    const std::optional<View> view = ViewOfPiece(operand->type.shape, piece, whole.view);
    return view && view->offset == own->second.view.offset &&
           view->strides == own->second.view.strides;
  }

  // Lodges a concatenation where its operands are, if they lie side by side in a later one.
  void LodgeOverOperands(const Value* value, std::span<const te::Piece> pieces,
                         std::span<const Value* const> operands) {
    const auto first = result_.lodgings_.find(operands[0]);
    if (first == result_.lodgings_.end() || !CanLodge(value, first->second.root) ||
        operands[0]->type.shape != pieces[0].tensor.shape()) {
      return;
    }
    const Lodging lodging = first->second;
    for (size_t i = 0; i < pieces.size(); ++i) {
      if (!LiesAt(operands[i], pieces[i], lodging)) return;
    }
    result_.lodgings_[value] = lodging;
  }

  void Cut(const Node& node) {
    const te::Program& program = computations_.at(&node).program;
    const Value* value = node.result();
    if (node.results.size() > 1 || BitWidth(value->type.dtype) < 8) return;
    const std::vector<te::Piece> pieces = te::PiecesOf(program.outputs[0]);
    if (pieces.empty()) return;
    std::vector<const Value*> operands;
    for (const te::Piece& piece : pieces)
      operands.push_back(ReshapedOperand(node, program, piece.tensor));
    LodgeOverOperands(value, pieces, operands);

    const Lodging whole = {result_.Root(value),
                           result_.ViewOf(value).value_or(View::RowMajor(value->type.shape))};
    // Nothing has checked the later pieces' sizes yet when the first is written.
    const bool is_sound = std::ranges::all_of(pieces, [&](const te::Piece& piece) {
      return std::ranges::equal(piece.tensor.shape(), value->type.shape, [](auto& own, auto& all) {
        return own == all || ir::CanProve(InRange(own, all + 1));
      });
    });
    std::vector<te::Piece> left;
    for (size_t i = 0; const te::Piece& piece : pieces) {
      const Value* operand = operands[i++];
      if (operand && is_sound && CanLodge(operand, whole.root)) {
        const std::optional<View> view = ViewOfPiece(operand->type.shape, piece, whole.view);
        if (view && HasLongRuns(operand->type.shape, *view))
          result_.lodgings_[operand] = {whole.root, *view};
      }
      if (!LiesAt(operand, piece, whole)) left.push_back(piece);
    }
    if (left.size() < pieces.size() ||
        value->type.size().AsInt().value_or(INT64_MAX) >= kFewestElements)
      result_.pieces_[&node] = std::move(left);
  }

  BufferAssignment& result_;
  const Computations& computations_;
  std::vector<const Node*> kernels_;  // Those that take views, in order.
  absl::flat_hash_map<const Node*, Place> places_;
  absl::flat_hash_set<const Value*> dense_;  // What some user needs in a buffer of its own.
  absl::flat_hash_map<Expr, int> known_since_;
  int now_ = 0;
};

BufferAssignment::BufferAssignment(const ir::Module& module, const Computations& computations) {
  for (const ir::Function& function : module.functions) Planner(*this, computations).Plan(function);
}

const Value* BufferAssignment::Root(const Value* value) const {
  for (value = Origin(value); IsReshape(value);) value = Origin(reshapes_.at(value));
  const auto lodging = lodgings_.find(value);
  return lodging == lodgings_.end() ? value : lodging->second.root;
}

std::optional<View> BufferAssignment::ViewOf(const Value* value) const {
  const auto lodging = lodgings_.find(value);
  return lodging == lodgings_.end() ? std::nullopt : std::optional(lodging->second.view);
}

const std::vector<te::Piece>* BufferAssignment::PiecesToCompute(const Node& node) const {
  const auto pieces = pieces_.find(&node);
  return pieces == pieces_.end() ? nullptr : &pieces->second;
}

}  // namespace heddle
