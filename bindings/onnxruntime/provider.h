#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "bindings/onnxruntime/api.h"
#include "bindings/onnxruntime/kernel.h"

namespace heddle::ort {

// Heddle's part in one session.
//
// ONNX Runtime first asks which nodes a provider takes, and then has it compile them, when a
// failure would be the session's. Only compiling tells what Heddle can take, so the first step does
// both.
class Provider : public OrtEp {
 public:
  // Throws if the session gives this provider a wrong option.
  Provider(const OrtSessionOptions* session, const OrtLogger* logger);

 private:
  void Claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims);
  std::unique_ptr<Kernel> HandOver(Node fused);
  void Log(OrtLoggingLevel level, const std::string& message) const;

  const Options options_;
  const Ort::Logger logger_;
  // Those that are claimed and not yet handed over, by the name of their first output.
  std::map<std::string, std::unique_ptr<Kernel>> kernels_;
  bool has_handed_over_ = false;
};

}  // namespace heddle::ort
