#include "frontends/onnx/reader.h"

#include <algorithm>
#include <exception>
#include <limits>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/limits.h"
#include "frontends/common/budget.h"
#include "frontends/common/error.h"
#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/element_type.h"
#include "frontends/onnx/message_file.h"
#include "frontends/onnx/node_order.h"
#include "frontends/onnx/tensor_reader.h"
#include "onnx/defs/schema.h"
#include "onnx/onnx_pb.h"

namespace heddle::frontend::onnx_import {
namespace {

using onnx::AttributeProto;
template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

// Versions by domain.
using Opsets = std::map<std::string, int>;
// The values of a function's attributes in one call.
using Arguments = std::map<std::string, const AttributeProto*>;

// How deep graphs and calls may nest. It bounds all recursion over a model.
constexpr int kMaxDepth = 100;
// Protobuf parses messages 100 deep, and a graph within a graph takes three.
constexpr int kMaxGraphDepth = 30;
// The memory of a copy of a function for each call, beyond the size of the file.
constexpr int64_t kMaxInlinedBytes = int64_t{1} << 29;

std::string Domain(const std::string& name) { return name == "ai.onnx" ? "" : name; }

std::string QualifiedName(const std::string& domain, const std::string& name) {
  return Domain(domain).empty() ? name : absl::StrCat(domain, ".", name);
}

absl::StatusOr<Opsets> WithImports(Opsets opsets,
                                   const Repeated<onnx::OperatorSetIdProto>& imports) {
  for (const onnx::OperatorSetIdProto& import : imports) {
    const std::string domain = Domain(import.domain());
    if (domain.empty() && import.version() > kNewestOpset) {
      return Unsupported("it uses opset ", import.version(),
                         ", but the newest that Heddle knows is ", kNewestOpset,
                         ". Export it with an older opset");
    }
    opsets[domain] =
        static_cast<int>(std::clamp<int64_t>(import.version(), 0, std::numeric_limits<int>::max()));
  }
  return opsets;
}

absl::StatusOr<DeclaredType> ReadType(const onnx::TypeProto& whole) {
  DeclaredType type;
  type.kind.optional = whole.has_optional_type();
  const onnx::TypeProto& contents = type.kind.optional ? whole.optional_type().elem_type() : whole;
  type.kind.sequence = contents.has_sequence_type();
  const onnx::TypeProto& element =
      type.kind.sequence ? contents.sequence_type().elem_type() : contents;
  type.kind.map = element.has_map_type() && !type.kind.optional;
  const onnx::TypeProto& proto = type.kind.map ? element.map_type().value_type() : element;
  if (proto.value_case() == onnx::TypeProto::VALUE_NOT_SET) return Invalid("it has no type");
  if (!proto.has_tensor_type()) {
    return Unsupported("sparse tensors and nested sequences are not supported");
  }
  if (type.kind.map) {
    const bool has_texts = element.map_type().key_type() == onnx::TensorProto::STRING;
    type.key_dtype = has_texts ? DType::kString : DType::kI64;
  }
  ABSL_ASSIGN_OR_RETURN(type.dtype, ElementType(proto.tensor_type().elem_type()));
  if (const int rank = proto.tensor_type().shape().dim_size(); rank > kMaxRank) {
    return Invalid("it has ", rank, " axes, but the limit is ", kMaxRank);
  }
  type.ranked = proto.tensor_type().has_shape();
  for (const auto& dim : proto.tensor_type().shape().dim()) {
    Dimension& dimension = type.shape.emplace_back();
    // Some exporters write an unknown size as -1 or "?".
    if (dim.has_dim_value() && dim.dim_value() >= 0) dimension.size = dim.dim_value();
    if (dim.dim_param() != "?") dimension.name = dim.dim_param();
  }
  return type;
}

onnx::TypeProto WriteType(const DeclaredType& type) {
  onnx::TypeProto proto;
  proto.mutable_tensor_type()->set_elem_type(ElementTypeNumber(type.dtype));
  onnx::TensorShapeProto& shape = *proto.mutable_tensor_type()->mutable_shape();
  for (const Dimension& dimension : type.shape) {
    auto& dim = *shape.add_dim();
    if (dimension.size) dim.set_dim_value(*dimension.size);
  }
  return proto;
}

// Reads any attribute but a tensor or a graph, of which it gives the kind alone.
Attribute ReadPlainAttribute(const AttributeProto& proto, AttributeProto::AttributeType type) {
  switch (type) {
    case AttributeProto::INT:
      return proto.i();
    case AttributeProto::FLOAT:
      return double{proto.f()};
    case AttributeProto::STRING:
      return proto.s();
    case AttributeProto::INTS:
      return Ints(proto.ints().begin(), proto.ints().end());
    case AttributeProto::FLOATS:
      return Floats(proto.floats().begin(), proto.floats().end());
    case AttributeProto::STRINGS:
      return Strings(proto.strings().begin(), proto.strings().end());
    case AttributeProto::TYPE_PROTO:
      return ReadType(proto.tp());
    case AttributeProto::TENSOR:
    case AttributeProto::SPARSE_TENSOR:
      return absl::StatusOr<Tensor>();
    case AttributeProto::GRAPH:
      return GraphPtr();
    default:
      return {};
  }
}

Schema ReadSchema(const onnx::OpSchema& op, int opset) {
  Schema schema = {.version = op.since_version(),
                   .min_inputs = op.min_input(),
                   .max_inputs = op.max_input(),
                   .min_outputs = op.min_output(),
                   .max_outputs = op.max_output()};
  for (const onnx::OpSchema::FormalParameter& formal : op.inputs()) {
    Schema::Input& input = schema.inputs.emplace_back();
    input.name = formal.GetName();
    input.optional = formal.GetOption() == onnx::OpSchema::Optional;
    if (formal.GetIsHomogeneous()) input.type_variable = formal.GetTypeStr();
    input.kinds.clear();
    for (const std::string* type : formal.GetTypes()) {
      std::string_view rest = *type;  // As "optional(seq(tensor(float)))".
      const bool optional = absl::ConsumePrefix(&rest, "optional(");
      const bool sequence = absl::ConsumePrefix(&rest, "seq(");
      const bool map = absl::ConsumePrefix(&rest, "map(");  // As "map(string, float)".
      if (map) rest = absl::StripLeadingAsciiWhitespace(rest.substr(rest.find(',') + 1));
      if (!absl::ConsumePrefix(&rest, "tensor(") && !map) continue;
      const auto dtype = ElementType(rest.substr(0, rest.find(')')));
      if (dtype.ok()) input.dtypes.insert(*dtype);
      input.kinds.insert({.sequence = sequence, .optional = optional, .map = map});
    }
    // Converters put this op after ZipMap, though the standard has no such form of it.
    if (op.Name() == "Identity")
      input.kinds.insert({{.map = true}, {.sequence = true, .map = true}});
  }
  for (const auto& [name, attribute] : op.attributes()) {
    Attribute value = ReadPlainAttribute(attribute.default_value, attribute.type);
    schema.attributes[name] = {.kind = value.index(), .required = attribute.required};
    if (attribute.default_value.has_name()) schema.defaults[name] = std::move(value);
  }
  if (op.domain().empty() && opset >= 28) AmendForOpset28(op.Name(), schema);
  return schema;
}

// Replaces references to a function's attributes, and drops those that have no value.
absl::Status Substitute(Repeated<onnx::NodeProto>& nodes, const Arguments& arguments,
                        Budget& bytes) {
  for (onnx::NodeProto& node : nodes) {
    Repeated<AttributeProto> formals;
    formals.Swap(node.mutable_attribute());
    for (AttributeProto& formal : formals) {
      if (formal.ref_attr_name().empty()) {
        if (formal.has_g()) {
          ABSL_RETURN_IF_ERROR(Substitute(*formal.mutable_g()->mutable_node(), arguments, bytes));
        }
        *node.add_attribute() = std::move(formal);
      } else if (const auto actual = arguments.find(formal.ref_attr_name());
                 actual != arguments.end()) {
        ABSL_RETURN_IF_ERROR(bytes.Spend(actual->second->SpaceUsedLong()));
        AttributeProto& attribute = *node.add_attribute() = *actual->second;
        attribute.set_name(formal.name());
      }
    }
  }
  return absl::OkStatus();
}

int GraphDepth(const Repeated<onnx::NodeProto>& nodes) {
  int depth = 0;
  for (const onnx::NodeProto& node : nodes) {
    for (const AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) depth = std::max(depth, 1 + GraphDepth(attribute.g().node()));
    }
  }
  return depth;
}

// Protobuf takes a deeper model for a damaged one, but leaves the part that it did parse.
absl::Status CheckGraphDepth(const onnx::ModelProto& model) {
  int depth = GraphDepth(model.graph().node());
  for (const onnx::FunctionProto& function : model.functions()) {
    depth = std::max(depth, GraphDepth(function.node()));
  }
  if (depth <= kMaxGraphDepth) return absl::OkStatus();
  return Invalid("its branches and loops nest more than ", kMaxGraphDepth, " deep");
}

// Lists `nodes` and those of the graphs within them.
void ListNodes(Repeated<onnx::NodeProto>& nodes, std::vector<onnx::NodeProto*>& list) {
  for (onnx::NodeProto& node : nodes) {
    list.push_back(&node);
    for (AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) ListNodes(*attribute.mutable_g()->mutable_node(), list);
    }
  }
}

// Gives a name of its own to each node that has none, or has that of an earlier one.
void NameNodes(Repeated<onnx::NodeProto>& protos) {
  std::vector<onnx::NodeProto*> nodes;
  ListNodes(protos, nodes);
  std::map<std::string, int> uses = {{"", 1}};
  std::erase_if(nodes, [&](const auto* node) { return uses.try_emplace(node->name(), 1).second; });
  for (onnx::NodeProto* node : nodes) {
    std::string stem = node->name();
    if (stem.empty()) {
      const auto named = std::ranges::find_if_not(node->output(), &std::string::empty);
      stem = absl::StrCat(node->op_type(), "_", named == node->output().end() ? "" : *named);
    }
    std::string name = stem;
    while (!uses.try_emplace(name, 1).second) name = absl::StrCat(stem, "_", ++uses[stem]);
    node->set_name(name);
  }
}

// Turns protos into graphs, taking the tensors out of them.
class GraphReader {
 public:
  GraphReader(const std::filesystem::path& path, const ReadSideFile& read_side_file,
              StringTable& strings, int64_t file_bytes = 0)
      : path_(path),
        read_side_file_(read_side_file),
        strings_(strings),
        tensors_(path, strings, read_side_file),
        inlined_bytes_(kMaxInlinedBytes + file_bytes, "bytes for its inlined functions") {}

  // `function` must outlive the reader.
  void AddFunction(const onnx::FunctionProto& function) {
    functions_[{QualifiedName(function.domain(), function.name()), function.overload()}] =
        &function;
  }

  absl::StatusOr<Graph> ReadGraph(onnx::GraphProto& proto, const Opsets& opsets, int depth) {
    Graph graph;
    std::set<std::string> initialized;
    for (onnx::TensorProto& tensor : *proto.mutable_initializer()) {
      initialized.insert(tensor.name());
      graph.initializers.push_back({tensor.name(), tensors_.Read(tensor)});
    }
    for (onnx::SparseTensorProto& tensor : *proto.mutable_sparse_initializer()) {
      initialized.insert(tensor.values().name());
      graph.initializers.push_back({tensor.values().name(), tensors_.ReadDense(tensor)});
    }
    for (const onnx::ValueInfoProto& input : proto.input()) {
      if (initialized.contains(input.name())) {
        graph.defaults.insert(input.name());
        continue;
      }
      graph.inputs.push_back({input.name(), ReadType(input.type())});
    }
    ABSL_ASSIGN_OR_RETURN(graph.nodes, ReadNodes(*proto.mutable_node(), opsets, depth));
    for (const onnx::ValueInfoProto& output : proto.output()) {
      graph.outputs.push_back(output.name());
      graph.output_types.push_back(ReadType(output.type()).value_or(DeclaredType{}));
    }
    return graph;
  }

 private:
  // A function's body for some attributes, and what it costs at each call.
  struct Instance {
    GraphPtr body;
    int64_t nodes = 0;
    int64_t bytes = 0;
  };

  absl::StatusOr<std::vector<Node>> ReadNodes(Repeated<onnx::NodeProto>& protos,
                                              const Opsets& opsets, int depth) {
    std::vector<Node> nodes;
    for (onnx::NodeProto& proto : protos) {
      absl::StatusOr<Node> node = ReadNode(proto, opsets, depth);
      if (!node.ok()) {
        // Only the outermost is named, since there may be a hundred.
        if (depth > 0) return node.status();
        return Within(DescribeNode(proto.name(), QualifiedName(proto.domain(), proto.op_type())),
                      node.status());
      }
      nodes.push_back(*std::move(node));
    }
    SortTopologically(nodes);
    return nodes;
  }

  absl::StatusOr<Node> ReadNode(onnx::NodeProto& proto, const Opsets& opsets, int depth) {
    if (depth > kMaxDepth) {
      return Invalid("graphs and function calls nest more than ", kMaxDepth,
                     " deep. A function may not call itself");
    }
    ABSL_RETURN_IF_ERROR(nodes_.Spend(1));
    Node node = {.name = proto.name(),
                 .op = QualifiedName(proto.domain(), proto.op_type()),
                 .unqualified_op = proto.op_type(),
                 .inputs = {proto.input().begin(), proto.input().end()},
                 .outputs = {proto.output().begin(), proto.output().end()}};
    const std::string domain = Domain(proto.domain());
    if (const auto opset = opsets.find(domain); opset != opsets.end()) node.opset = opset->second;
    if (const auto local = functions_.find({node.op, proto.overload()});
        local != functions_.end()) {
      ABSL_ASSIGN_OR_RETURN(node.function, ReadLocalCall(*local->second, proto, opsets, depth));
      return node;
    }
    if (const auto* op = onnx::OpSchemaRegistry::Schema(proto.op_type(), node.opset, domain)) {
      std::shared_ptr<const Schema>& schema = schemas_[{op, node.opset}];
      if (!schema) schema = std::make_shared<const Schema>(ReadSchema(*op, node.opset));
      node.schema = schema;
      if (op->HasFunction() || op->HasContextDependentFunction()) {
        // This reader is gone by the time the inputs' types are known.
        node.standard_body = [path = path_, &read_side_file = read_side_file_, &strings = strings_,
                              op, proto, opsets, depth](auto inputs) {
          return GraphReader(path, read_side_file, strings)
              .ReadStandardCall(*op, proto, inputs, opsets, depth);
        };
      }
    } else {
      node.schema = ContribSchema(node.op);
    }

    for (AttributeProto& attribute : *proto.mutable_attribute()) {
      Attribute& value = node.attributes[attribute.name()];
      if (attribute.type() == AttributeProto::TENSOR) {
        value = tensors_.Read(*attribute.mutable_t());
      } else if (attribute.type() == AttributeProto::SPARSE_TENSOR) {
        value = tensors_.ReadDense(*attribute.mutable_sparse_tensor());
      } else if (attribute.type() == AttributeProto::GRAPH) {
        ABSL_ASSIGN_OR_RETURN(Graph graph, ReadGraph(*attribute.mutable_g(), opsets, depth + 1));
        value = std::make_shared<const Graph>(std::move(graph));
      } else {
        value = ReadPlainAttribute(attribute, attribute.type());
      }
    }
    return node;
  }

  // Calls that are alike share a body. So functions that call each other twice over reach the
  // limits after little work.
  absl::StatusOr<GraphPtr> ReadLocalCall(const onnx::FunctionProto& function,
                                         const onnx::NodeProto& call, const Opsets& opsets,
                                         int depth) {
    Strings attributes;
    for (const AttributeProto& value : call.attribute()) {
      attributes.push_back(value.SerializeAsString());
    }
    Instance& instance = instances_[{&function, depth, opsets, std::move(attributes)}];
    if (instance.body) {
      ABSL_RETURN_IF_ERROR(nodes_.Spend(instance.nodes));
      ABSL_RETURN_IF_ERROR(inlined_bytes_.Spend(instance.bytes));
      return instance.body;
    }
    const int64_t nodes = nodes_.spent();
    const int64_t bytes = inlined_bytes_.spent();
    ABSL_RETURN_IF_ERROR(inlined_bytes_.Spend(function.SpaceUsedLong()));
    ABSL_ASSIGN_OR_RETURN(Graph body, ReadCall(function, call, {}, opsets, depth));
    instance = {std::make_shared<const Graph>(std::move(body)), nodes_.spent() - nodes,
                inlined_bytes_.spent() - bytes};
    return instance.body;
  }

  // The body of `function` for one call. `arguments` starts out as further defaults.
  absl::StatusOr<Graph> ReadCall(onnx::FunctionProto function, const onnx::NodeProto& call,
                                 Arguments arguments, const Opsets& outer, int depth) {
    for (const AttributeProto& value : function.attribute_proto()) arguments[value.name()] = &value;
    for (const AttributeProto& value : call.attribute()) arguments[value.name()] = &value;
    ABSL_RETURN_IF_ERROR(Substitute(*function.mutable_node(), arguments, inlined_bytes_));
    NameNodes(*function.mutable_node());

    Graph body = {.outputs = {function.output().begin(), function.output().end()}};
    for (const std::string& name : function.input()) body.inputs.push_back({name, DeclaredType{}});
    ABSL_ASSIGN_OR_RETURN(const Opsets opsets, WithImports(outer, function.opset_import()));
    ABSL_ASSIGN_OR_RETURN(body.nodes, ReadNodes(*function.mutable_node(), opsets, depth + 1));
    return body;
  }

  absl::StatusOr<Graph> ReadStandardCall(const onnx::OpSchema& op, onnx::NodeProto call,
                                         InputTypes inputs, const Opsets& opsets, int depth) try {
    std::vector<onnx::TypeProto> types(inputs.size());
    for (int i = 0; i < std::ssize(inputs); ++i) {
      if (inputs[i]) {
        types[i] = WriteType(*inputs[i]);
      } else {
        call.set_input(i, "");
      }
    }
    const int opset = opsets.at(op.domain());
    onnx::FunctionProto function;
    if (const onnx::FunctionProto* fixed = op.GetFunction(opset)) {
      function = *fixed;
    } else if (!op.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(call, types),
                                                 function, opset)) {
      return Invalid("the op is not defined for these inputs and attributes");
    }
    Arguments defaults;
    for (const auto& [name, attribute] : op.attributes()) {
      if (attribute.default_value.has_name()) defaults[name] = &attribute.default_value;
    }
    return ReadCall(std::move(function), call, std::move(defaults), opsets, depth);
  } catch (const std::exception& error) {
    return Invalid(error.what());  // This is how libonnx reports a malformed node.
  }

  std::filesystem::path path_;
  const ReadSideFile& read_side_file_;
  StringTable& strings_;
  TensorReader tensors_;
  Budget nodes_{kMaxNodes, "nodes, once its functions are inlined"};
  Budget inlined_bytes_;
  // By qualified name and overload.
  std::map<std::pair<std::string, std::string>, const onnx::FunctionProto*> functions_;
  // By function, depth, opsets and attributes.
  std::map<std::tuple<const onnx::FunctionProto*, int, Opsets, Strings>, Instance> instances_;
  std::map<std::pair<const onnx::OpSchema*, int>, std::shared_ptr<const Schema>>
      schemas_;  // And opset.
};

absl::StatusOr<Graph> ReadMainGraph(onnx::ModelProto& model, GraphReader reader) {
  // A file that is cut between two fields still parses, and so may another kind of message.
  const bool has_opsets = model.ir_version() >= 3;
  if (!model.has_graph() || (has_opsets && model.opset_import().empty())) {
    return Invalid("the file is truncated, or is not an ONNX model: it has no ",
                   model.has_graph() ? "opset" : "graph");
  }
  ABSL_ASSIGN_OR_RETURN(const Opsets opsets,
                        WithImports(has_opsets ? Opsets{} : Opsets{{"", 1}}, model.opset_import()));
  NameNodes(*model.mutable_graph()->mutable_node());
  for (const onnx::FunctionProto& function : model.functions()) reader.AddFunction(function);
  ABSL_ASSIGN_OR_RETURN(Graph graph, reader.ReadGraph(*model.mutable_graph(), opsets, 0));
  // Before this version, every initializer had to be listed as an input.
  if (model.ir_version() < 4) graph.defaults.clear();
  return graph;
}

}  // namespace

absl::StatusOr<Graph> ReadModel(const std::filesystem::path& path, std::string_view contents,
                                const ReadSideFile& read_side_file, StringTable& strings) {
  if (IsOrtFormat(contents)) {
    return Unsupported(
        path.string(),
        ": the file is in ONNX Runtime's own format. Use the .onnx file that it was made from");
  }
  onnx::ModelProto model;
  const absl::Status parsed = ParseMessage(path, contents, "model", model);
  ABSL_RETURN_IF_ERROR(Within(path.string(), CheckGraphDepth(model)));
  ABSL_RETURN_IF_ERROR(parsed);
  absl::StatusOr<Graph> graph =
      ReadMainGraph(model, {path, read_side_file, strings, std::ssize(contents)});
  if (!graph.ok()) return Within(path.string(), graph.status());
  return graph;
}

}  // namespace heddle::frontend::onnx_import
