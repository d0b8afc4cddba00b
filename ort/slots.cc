#include "ort/slots.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "ort/tables.h"
#include "sanderling/error.h"

namespace sanderling::ort {
namespace {

/// For when there is no room for another. It is short enough to need none itself.
OrtStatus no_memory{ORT_FAIL, "out of memory"};

OrtStatus* make_status(OrtErrorCode code, const char* message) noexcept {
  try {
    return new OrtStatus{code, message ? message : ""};
  } catch (const std::bad_alloc&) {
    return &no_memory;
  }
}

void release(OrtStatus* status) noexcept {
  if (status != &no_memory) delete status;
}

/// ONNX Runtime has a code for a file that is no model at all, and we have only our words.
bool is_unreadable(const Error& error) {
  const std::string_view message = error.what();
  constexpr std::string_view kWords[] = {"not an ONNX model", "not ONNX", "not valid protobuf"};
  return std::ranges::any_of(kWords,
                             [&](auto words) { return message.find(words) != message.npos; });
}

OrtErrorCode code_of(const Error& error) {
  switch (error.code()) {
    case ErrorCode::InvalidArgument: return ORT_INVALID_ARGUMENT;
    case ErrorCode::InvalidModel:
      return is_unreadable(error) ? ORT_INVALID_PROTOBUF : ORT_INVALID_GRAPH;
    case ErrorCode::NoSuchFile: return ORT_NO_SUCHFILE;
    case ErrorCode::Unsupported: return ORT_NOT_IMPLEMENTED;
    case ErrorCode::ProviderUnavailable:
    case ErrorCode::DeviceFailure: return ORT_EP_FAIL;
    case ErrorCode::OutOfMemory:
    case ErrorCode::Cancelled: return ORT_FAIL;
    case ErrorCode::Internal: break;
  }
  return ORT_RUNTIME_EXCEPTION;
}

/// Keeps a code that ErrorCode has no match for, as long as it does not pass through a run.
struct Failure : Error {
  Failure(OrtErrorCode code, Text message) : Error(nearest(code), message), ort_code(code) {}

  static ErrorCode nearest(OrtErrorCode code) {
    if (code == ORT_INVALID_ARGUMENT) return ErrorCode::InvalidArgument;
    if (code == ORT_INVALID_GRAPH) return ErrorCode::InvalidModel;
    if (code == ORT_NO_SUCHFILE) return ErrorCode::NoSuchFile;
    return code == ORT_NOT_IMPLEMENTED ? ErrorCode::Unsupported : ErrorCode::Internal;
  }

  OrtErrorCode ort_code;
};

}  // namespace

void vfail(OrtErrorCode code, fmt::string_view format, fmt::format_args args) {
  throw Failure(code, fmt::vformat(format, args));
}

void refuse_null() { fail(ORT_INVALID_ARGUMENT, "an argument that must be given is null"); }

OrtStatus* current_status() noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    return make_status(failure.ort_code, failure.what());
  } catch (const Error& error) {
    return make_status(code_of(error), error.what());
  } catch (const std::bad_alloc&) {
    return &no_memory;
  } catch (const std::exception& error) {
    return make_status(ORT_RUNTIME_EXCEPTION, error.what());
  } catch (...) {
    return make_status(ORT_FAIL, "an exception of an unknown type");
  }
}

void check(OrtStatus* status) {
  const std::unique_ptr<OrtStatus, decltype(&release)> owned(status, release);
  if (status) throw Failure(status->code, status->message);
}

void* allocate(OrtAllocator& allocator, size_t bytes) {
  if (bytes == 0) return nullptr;
  void* address = allocator.Alloc(&allocator, bytes);
  if (!address) fail(ORT_FAIL, "the allocator has no room for {} bytes", bytes);
  return address;
}

char* copy_of(std::string_view text, OrtAllocator& allocator) {
  auto* copy = static_cast<char*>(allocate(allocator, text.size() + 1));
  *std::ranges::copy(text, copy).out = '\0';
  return copy;
}

char** copy_of(std::span<const std::string> texts, OrtAllocator& allocator) {
  auto* copies = static_cast<char**>(allocate(allocator, texts.size() * sizeof(char*)));
  size_t done = 0;
  try {
    for (; done < texts.size(); ++done) copies[done] = copy_of(texts[done], allocator);
  } catch (...) {
    while (done > 0) allocator.Free(&allocator, copies[--done]);
    allocator.Free(&allocator, copies);
    throw;
  }
  return copies;
}

void copy_out(const void* from, size_t count, size_t element_bytes, void* to, size_t& size) {
  const size_t room = std::exchange(size, count);
  if (!to) return;
  require(room >= count, "the buffer has room for {}, and {} are needed", room, count);
  std::copy_n(static_cast<const char*>(from), count * element_bytes, static_cast<char*>(to));
}

void add_statuses(OrtApi& api) {
  api.CreateStatus = make_status;
  api.GetErrorCode = [](const OrtStatus* status) noexcept {
    return status ? status->code : ORT_OK;
  };
  api.GetErrorMessage = [](const OrtStatus* status) noexcept {
    return status ? status->message.c_str() : "";
  };
  api.ReleaseStatus = release;
}

}  // namespace sanderling::ort
