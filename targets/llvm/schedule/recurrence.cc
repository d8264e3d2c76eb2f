#include "targets/llvm/schedule/recurrence.h"

namespace heddle::cpu {
namespace {

constexpr int64_t kRowsPerTask = 12;

// A stage on the axes of the tensor that it stores, and which of those is the rows.
struct Assignment {
  Stage stage;
  int row_dim;
};

}  // namespace

// The outputs hold the states between iterations, and each iteration reads copies of them.
void ScheduleRecurrence(const KernelRequest& request, PlanBuilder& plan,
                        absl::FunctionRef<loop::Stmts(std::optional<Stage>)> serially) {
  const te::Program& program = request.program;
  const Recurrence& recurrence = *request.recurrence;
  std::vector<Assignment> first;
  std::vector<Assignment> each;
  const auto assign = [&](std::vector<Assignment>& list, const te::Tensor& tensor,
                          const std::vector<Axis>& axes, const Expr& body) {
    if (ir::Product(tensor.shape()) == 0) return;
    list.push_back({plan.StageOf(tensor, axes, ir::Vars(axes), body), recurrence.RowDimOf(tensor)});
  };
  for (int i = 0; i < recurrence.states; ++i) {
    const te::Tensor& state = program.inputs[i];
    const te::Tensor& next = program.outputs[i];
    assign(first, next, next.axes(), state(ir::Vars(next.axes())));
    plan.Move(state);
    assign(each, state, next.axes(), next(ir::Vars(next.axes())));
  }
  Expr flops = 0;
  for (const Cluster& cluster : FindClusters(program, plan.constants())) {
    for (const Cluster::Member& member : cluster.members) {
      plan.StoreWhole(member.tensor);
      assign(each, member.tensor, member.tensor.axes(), member.body);
    }
    flops = flops + cluster.Flops() * recurrence.count;
  }

  const Axis step = ir::MakeAxis("step", recurrence.count);
  const auto add_step = [&](const Axis& tasks, ExprMap known, bool in_blocks) {
    known[recurrence.step] = step.var;
    const auto loops_of = [&](const std::vector<Assignment>& list) {
      loop::Stmts loops;
      for (auto [stage, row_dim] : list) {
        if (in_blocks) Restrict(stage, row_dim, tasks, kRowsPerTask);
        for (Axis& axis : stage.axes) axis.extent = Substitute(axis.extent, known);
        stage.Substitute(known);
        Normalize(stage);
        loop::Append(loops, serially(std::move(stage)));
      }
      return loops;
    };
    loop::Stmts body = loops_of(first);
    body.emplace_back(loop::For{step.var, 0, step.extent, loops_of(each)});
    plan.AddStep({{tasks}, std::move(body)}, flops);
  };
  const Expr& rows = recurrence.rows;
  if (!rows) return add_step(ir::MakeAxis("only", 1), {}, /*in_blocks=*/false);
  add_step(ir::MakeAxis("case", Select(Eq(rows, 1), 1, 0)), {{rows, 1}}, /*in_blocks=*/false);
  add_step(BlocksOf(Select(Eq(rows, 1), 0, rows), kRowsPerTask), {}, /*in_blocks=*/true);
}

}  // namespace heddle::cpu
