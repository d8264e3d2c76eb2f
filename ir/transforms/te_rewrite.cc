#include "ir/transforms/te_rewrite.h"

#include <algorithm>

#include "absl/status/status_macros.h"

namespace heddle::te {
namespace {

using ir::ExprKind;

bool ReadsCompute(const Expr& e) {
  return e.is(ExprKind::kRead) && !Tensor::ReadBy(e).is_placeholder();
}

}  // namespace

ClonedAxes CloneAxes(std::span<const Axis> axes) {
  ClonedAxes clone;
  for (const Axis& axis : axes) clone.old_to_new[axis.var] = ir::Var(axis.var.text());
  clone.axes.assign(axes.begin(), axes.end());
  for (Axis& axis : clone.axes) {
    for (Expr* part : {&axis.var, &axis.extent, &axis.min})
      *part = ir::Substitute(*part, clone.old_to_new);
  }
  return clone;
}

Expr CloneReduction(const Expr& e) {
  if (!e.is(ExprKind::kReduce)) return e;
  return ir::Substitute(e, CloneAxes(Reduction::Of(e).axes).old_to_new);
}

absl::StatusOr<std::vector<Tensor>> BuildTensors(Label label, std::span<const Axis> axes,
                                                 std::vector<Expr> bodies,
                                                 const BuildOptions& options) {
  if (bodies.empty()) return absl::InvalidArgumentError("a compute needs at least one body");
  if (bodies[0].is(ExprKind::kReduce)) {
    if (bodies.size() > 1 && bodies != Reduction::Of(bodies[0]).Components()) {
      return absl::InvalidArgumentError(
          "the bodies of a reducing compute must be the components of one reduction");
    }
    bodies = Reduction::Of(options.clone_axes ? CloneReduction(bodies[0]) : bodies[0]).Components();
  }
  const ClonedAxes clone =
      options.clone_axes ? CloneAxes(axes) : ClonedAxes{{axes.begin(), axes.end()}};
  const size_t allowed = bodies[0].is(ExprKind::kReduce) ? 1 : 0;
  for (Expr& body : bodies) {
    if (ir::Collect(body, ExprKind::kReduce).size() != allowed) {
      return absl::InvalidArgumentError("a reduction must be the whole body of its compute");
    }
    body = ir::Substitute(body, clone.old_to_new);
  }
  return Compute(std::move(label), clone.axes, std::move(bodies));
}

absl::StatusOr<Tensor> BuildTensor(Label label, std::span<const Axis> axes, const Expr& body,
                                   const BuildOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const auto outputs, BuildTensors(std::move(label), axes, {body}, options));
  return outputs[body.is(ExprKind::kReduce) ? Reduction::ComponentOf(body) : 0];
}

Tensor TransformBody(const Tensor& tensor,
                     absl::FunctionRef<Expr(const Expr&, std::span<const Axis>)> transform) {
  if (tensor.is_placeholder()) return tensor;
  const Expr body = transform(tensor.body(), tensor.axes());
  if (body == tensor.body()) return tensor;
  return BuildTensor(tensor.label(), tensor.axes(), body).value();
}

Expr ExpandRead(const Expr& read) {
  const Tensor tensor = Tensor::ReadBy(read);
  ir::ExprMap indices;
  for (int i = 0; i < tensor.rank(); ++i) indices[tensor.axes()[i].var] = read.operand(i);
  return ir::Substitute(CloneReduction(tensor.body()), indices);
}

Tensor Inline(const Tensor& tensor, const InlineOptions& options) {
  const auto allowed = [&](const Expr& e) {
    return ReadsCompute(e) && (!options.allowed || options.allowed->contains(Tensor::ReadBy(e)));
  };
  return TransformBody(tensor, [&](Expr body, std::span<const Axis> axes) {
    for (Expr before; body != before;) {
      before = body;
      if (options.reductions && allowed(body)) body = ExpandRead(body);
      body = ir::Rewrite(body, [&](const Expr& e) {
        return allowed(e) && !Tensor::ReadBy(e).is_reduction() ? ExpandRead(e) : e;
      });
    }
    return body;
  });
}

Tensor InlineTail(const Tensor& tensor) {
  return TransformBody(tensor, [](const Expr& body, std::span<const Axis>) {
    return ReadsCompute(body) ? ExpandRead(body) : body;
  });
}

Expr Iterations(const Tensor& compute) {
  Expr count = ir::Product(compute.shape());
  if (compute.is_reduction())
    count = count * ir::Product(ir::Extents(Reduction::Of(compute.body()).axes));
  return count;
}

std::vector<Tensor> DistinctComputes(std::vector<Tensor> tensors) {
  absl::flat_hash_set<Tensor> seen;
  for (Tensor& tensor : tensors) {
    if (tensor.is_placeholder() || !seen.insert(tensor).second) {
      tensor = Compute("copy", tensor.shape(), tensor);
    }
  }
  return tensors;
}

Tensor Redirect(const Tensor& tensor, const TensorMap& replacements) {
  return TransformBody(tensor, [&](const Expr& body, std::span<const Axis>) {
    return ir::Rewrite(body, [&](const Expr& e) {
      if (!e.is(ExprKind::kRead)) return e;
      const auto it = replacements.find(Tensor::ReadBy(e));
      return it == replacements.end() ? e : it->second(e.operands());
    });
  });
}

std::vector<Tensor> Rebuild(std::span<const Tensor> outputs, TensorMap replacements,
                            absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> rewrite) {
  for (const Tensor& compute : Computes(outputs)) {
    if (replacements.contains(compute)) continue;
    replacements.emplace(compute, rewrite(compute, Redirect(compute, replacements)));
  }
  std::vector<Tensor> rebuilt;
  for (const Tensor& output : outputs) {
    const auto it = replacements.find(output);
    rebuilt.push_back(it == replacements.end() ? output : it->second);
  }
  return rebuilt;
}

}  // namespace heddle::te
