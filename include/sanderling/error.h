#pragma once

#include <stdexcept>
#include <string>

namespace sanderling {

enum class ErrorCode {
  InvalidArgument,  // an input or option that the caller gave
  InvalidModel,     // a file that is damaged or breaks ONNX's rules
  NoSuchFile,
  Unsupported,  // valid, but beyond what this build or provider does
  ProviderUnavailable,
  DeviceFailure,
  OutOfMemory,
  Cancelled,
  Internal,
};

/// The one exception type that Sanderling throws.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

/// A stable lower-case name, such as "invalid_model".
const char* name_of(ErrorCode code);

}  // namespace sanderling
