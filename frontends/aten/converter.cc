#include "frontends/aten/converter.h"

#include <map>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace heddle::frontend::aten {
namespace {

std::map<std::string_view, const Converter*>& Converters() {
  static auto& converters = *new std::map<std::string_view, const Converter*>;
  return converters;
}

Outputs AsOutputs(const Term& y) { return Terms{y}; }
Outputs AsOutputs(Outputs outputs) { return outputs; }

}  // namespace

Registration::Registration(std::span<const Converter> converters) {
  for (const Converter& converter : converters) {
    for (const std::string_view overload : absl::StrSplit(converter.overloads, ' ')) {
      Converters()[overload] = &converter;
    }
  }
}

Outputs Convert(std::string_view op, const NodeContext& context) {
  const auto found =
      Converters().find(absl::StripSuffix(absl::StripPrefix(op, "aten."), ".default"));
  if (found == Converters().end()) return Unsupported("Heddle has no such op");
  const auto call = [&](auto convert) { return AsOutputs(convert(context)); };
  ABSL_ASSIGN_OR_RETURN(Terms outputs,
                        CatchFailedTerm([&] { return std::visit(call, found->second->convert); }));
  outputs.resize(context.results().size(), Unused());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<ir::Type>& type = context.results()[i];
    outputs[i] = type ? Reshape(outputs[i].As(type->dtype), type->shape) : Unused();
    if (type) ABSL_RETURN_IF_ERROR(outputs[i].status());
  }
  return outputs;
}

}  // namespace heddle::frontend::aten
