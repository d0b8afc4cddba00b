#include "base/fail.h"

#include <fmt/format.h>

namespace sanderling {

std::string vtext(fmt::string_view format, fmt::format_args args) {
  return fmt::vformat(format, args);
}

void vfail(ErrorCode code, fmt::string_view format, fmt::format_args args) {
  throw Error(code, vtext(format, args));
}

const char* name_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::InvalidArgument: return "invalid_argument";
    case ErrorCode::InvalidModel: return "invalid_model";
    case ErrorCode::NoSuchFile: return "no_such_file";
    case ErrorCode::Unsupported: return "unsupported";
    case ErrorCode::ProviderUnavailable: return "provider_unavailable";
    case ErrorCode::DeviceFailure: return "device_failure";
    case ErrorCode::OutOfMemory: return "out_of_memory";
    case ErrorCode::Cancelled: return "cancelled";
    case ErrorCode::Internal: break;
  }
  return "internal";
}

}  // namespace sanderling
