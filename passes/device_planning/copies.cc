#include "passes/device_planning/copies.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <list>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/devices/annotations.h"
#include "ir/devices/host_reads.h"
#include "ir/ops.h"

namespace heddle::passes {
namespace {

namespace ops = ir::ops;
using ir::Block;
using ir::Node;
using ir::Value;
using ir::VirtualDevice;
using Position = std::list<Node>::iterator;

class CopyInserter {
 public:
  explicit CopyInserter(const VirtualDevice& host) : host_(host) {}

  void Run(Block& body) { Visit(body, nullptr); }

 private:
  // A block that the walk has entered.
  struct Scope {
    Block* block;
    Scope* parent;
    Position owner;  // The node in the parent that has this block.
    Position cursor;
    bool finished = false;

    bool repeats() const { return owner->op == &ops::kLoop; }
  };

  struct Copy {
    Scope* scope;
    Position node;
  };

  void Visit(Block& block, Scope* parent) {
    Scope& scope = scopes_.emplace_back(
        Scope{&block, parent, parent ? parent->cursor : Position(), block.nodes.begin()});
    Define(block.params, scope);
    while (scope.cursor != block.nodes.end()) {
      Node& node = *scope.cursor;
      if (node.op == &ops::kOnDevice || node.op == &ops::kDeviceCopy) {
        for (size_t i = 0; i < node.operands.size(); ++i) {
          originals_.emplace(node.results[i].get(), Original(node.operands[i]));
        }
        removed_.splice(removed_.end(), block.nodes, scope.cursor++);
        continue;
      }
      Serve(node.operands, HostOperands(node), scope);
      if (node.op != &ops::kFused) {
        for (Block& inner : node.blocks) Visit(inner, &scope);
      }
      Define(node.results, scope);
      ++scope.cursor;
    }
    Serve(block.results, parent ? HostBlockResults(*scope.owner) : 0, scope);
    scope.finished = true;
  }

  void Define(const std::vector<std::unique_ptr<Value>>& values, const Scope& scope) {
    if (!scope.parent) return;
    for (const auto& value : values) homes_.emplace(value.get(), &scope);
  }

  const Scope* HomeOf(const Value* value) const {
    const auto it = homes_.find(value);
    return it == homes_.end() ? &scopes_.front() : it->second;
  }

  Value* Original(Value* value) const {
    const auto it = originals_.find(value);
    return it == originals_.end() ? value : it->second;
  }

  // The first `host_reads` uses want their values on the host, in any scope. The others want them
  // where the solver put the annotation or copy that they read.
  void Serve(std::vector<Value*>& uses, size_t host_reads, Scope& scope) {
    for (size_t i = 0; i < uses.size(); ++i) {
      Value* original = Original(uses[i]);
      const bool is_host_read = i < host_reads;
      const VirtualDevice& wanted = is_host_read ? host_ : uses[i]->device;
      const bool is_there =
          is_host_read ? Join(original->device, host_).has_value() : original->device == wanted;
      uses[i] = is_there || AsConstant(original) ? original : CopyOf(original, wanted, scope);
    }
  }

  Value* CopyOf(Value* value, const VirtualDevice& device, Scope& use) {
    std::vector<Copy>& copies = copies_[value];
    const auto shared = std::ranges::find_if(
        copies, [&](const Copy& copy) { return copy.node->result()->device == device; });
    if (shared != copies.end()) {
      // An earlier branch has it, so it moves out to the block that holds both uses.
      for (Scope*& scope = shared->scope; scope->finished; scope = scope->parent) {
        scope->parent->block->nodes.splice(scope->owner, scope->block->nodes, shared->node);
      }
      return shared->node->result();
    }

    Scope* site = &use;
    const Scope* home = HomeOf(value);
    for (const Scope* scope = &use; scope != home; scope = scope->parent) {
      if (scope->repeats()) site = scope->parent;
    }
    ir::Builder builder(*site->block, site->cursor);
    Value* copy = ir::DeviceCopy(builder, value, value->device, device).value();
    copy->device = device;
    copies.push_back({site, std::prev(site->cursor)});
    return copy;
  }

  const VirtualDevice& host_;
  std::deque<Scope> scopes_;
  // The annotations and old copies, which say what their users want until the walk ends.
  std::list<Node> removed_;
  absl::flat_hash_map<const Value*, Value*> originals_;    // What each of those passes on.
  absl::flat_hash_map<const Value*, const Scope*> homes_;  // Of the values in nested blocks.
  absl::flat_hash_map<const Value*, std::vector<Copy>> copies_;
};

}  // namespace

void InsertCopies(ir::Function& function, const VirtualDevice& host) {
  CopyInserter(host).Run(function.body);
}

}  // namespace heddle::passes
