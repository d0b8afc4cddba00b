#include "sanderling/c_api.h"

#include <charconv>
#include <functional>

#include "base/fail.h"
#include "sanderling/session.h"

using namespace sanderling;

struct SanderlingError : Error {
  using Error::Error;
};
struct SanderlingOptions : SessionOptions {};
struct SanderlingSession {
  Session session;
  std::atomic<bool> cancelled = false;
};
struct SanderlingTensor {
  explicit SanderlingTensor(Tensor given) : tensor(std::move(given)) {
    if (tensor.dtype() == DType::String) strings = tensor.strings();
  }
  Tensor tensor;
  std::vector<std::string> strings;
};

namespace {

/// For when there is no room for another.
SanderlingError* no_memory() {
  static SanderlingError error(ErrorCode::OutOfMemory, "the process is out of memory");
  return &error;
}

SanderlingError* attempt(const std::function<void()>& work) noexcept {
  SanderlingError* const last_resort = no_memory();
  try {
    try {
      work();
      return nullptr;
    } catch (const Error& error) {
      return new SanderlingError(error.code(), error.what());
    } catch (const std::bad_alloc&) {
      return last_resort;
    } catch (const std::exception& error) {
      return new SanderlingError(ErrorCode::Internal, error.what());
    }
  } catch (const std::bad_alloc&) {
    return last_resort;
  }
}

template <class T>
T* given(T* pointer, const char* what) {
  if (!pointer) fail(ErrorCode::InvalidArgument, "`{}` is null", what);
  return pointer;
}

template <class T>
std::span<T> given(T* first, size_t count, const char* what) {
  return {count == 0 ? first : given(first, what), count};
}

int64_t number_in(std::string_view key, std::string_view value, int64_t most = INT64_MAX) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  if (error != std::errc() || end != value.data() + value.size() || number < 0 || number > most) {
    fail(ErrorCode::InvalidArgument, "{} should be a whole number from 0 to {}, not '{}'", key,
         most, value);
  }
  return number;
}

void set_option(SessionOptions& options, const std::string& key, const std::string& value) {
  const std::string rest = key.substr(key.find('.') + 1);
  if (key == "threads") {
    options.threads = static_cast<int>(number_in(key, value, INT32_MAX));
  } else if (key == "memory_limit") {
    options.memory_limit = number_in(key, value);
  } else if (key == "deterministic") {
    options.deterministic = number_in(key, value, 1) == 1;
  } else if (key == "log_level") {
    options.log_level = static_cast<LogLevel>(number_in(key, value, 4));
  } else if (key.starts_with("dimension.")) {
    options.dimensions[rest] = number_in(key, value);
  } else if (key.starts_with("provider.") && !options.providers.empty()) {
    options.providers.back().options[rest] = value;
  } else if (key.starts_with("session.")) {
    options.config[key] = value;
  } else {
    fail(ErrorCode::InvalidArgument, "there is no option '{}'", key);
  }
}

SessionOptions or_defaults(const SanderlingOptions* options) {
  return options ? SessionOptions(*options) : SessionOptions();
}

std::vector<int64_t> shape_of(size_t rank, const int64_t* shape) {
  const std::span lengths = given(shape, rank, "shape");
  return {lengths.begin(), lengths.end()};
}

const SanderlingValueInfo* handle_of(const std::vector<ValueInfo>& values, size_t index) {
  return reinterpret_cast<const SanderlingValueInfo*>(index < values.size() ? &values[index]
                                                                            : nullptr);
}

const ValueInfo& info_of(const SanderlingValueInfo* value) {
  return *reinterpret_cast<const ValueInfo*>(value);
}

}  // namespace

const char* sanderling_version() { return version(); }

const char* sanderling_error_code(const SanderlingError* error) { return name_of(error->code()); }
const char* sanderling_error_message(const SanderlingError* error) { return error->what(); }
void sanderling_error_release(SanderlingError* error) {
  if (error != no_memory()) delete error;
}

SanderlingError* sanderling_options_create(SanderlingOptions** options) {
  return attempt([&] {
    SanderlingOptions*& result = *given(options, "options");
    result = new SanderlingOptions();
  });
}

SanderlingError* sanderling_options_add_provider(SanderlingOptions* options, const char* name) {
  return attempt([&] { given(options, "options")->providers.push_back({given(name, "name")}); });
}

SanderlingError* sanderling_options_set(SanderlingOptions* options, const char* key,
                                        const char* value) {
  return attempt(
      [&] { set_option(*given(options, "options"), given(key, "key"), given(value, "value")); });
}

void sanderling_options_release(SanderlingOptions* options) { delete options; }

SanderlingError* sanderling_session_open(const char* path, const SanderlingOptions* options,
                                         SanderlingSession** session) {
  return attempt([&] {
    SanderlingSession*& result = *given(session, "session");
    const std::filesystem::path file(reinterpret_cast<const char8_t*>(given(path, "path")));
    result = new SanderlingSession{Session(file, or_defaults(options))};
  });
}

SanderlingError* sanderling_session_open_bytes(const void* model, size_t size,
                                               const SanderlingOptions* options,
                                               SanderlingSession** session) {
  return attempt([&] {
    SanderlingSession*& result = *given(session, "session");
    const std::span bytes = given(static_cast<const std::byte*>(model), size, "model");
    result = new SanderlingSession{Session(bytes, or_defaults(options))};
  });
}

const char* sanderling_session_device_name(const SanderlingSession* session) {
  return session->session.device().name.c_str();
}

const SanderlingValueInfo* sanderling_session_input(const SanderlingSession* session,
                                                    size_t index) {
  return handle_of(session->session.model().inputs, index);
}

const SanderlingValueInfo* sanderling_session_output(const SanderlingSession* session,
                                                     size_t index) {
  return handle_of(session->session.model().outputs, index);
}

SanderlingError* sanderling_session_run(SanderlingSession* session, size_t input_count,
                                        const char* const* input_names,
                                        const SanderlingTensor* const* inputs, size_t output_count,
                                        const char* const* output_names,
                                        SanderlingTensor** outputs) {
  return attempt([&] {
    const std::span results = given(outputs, output_count, "outputs");
    RunOptions options{.cancel = &given(session, "session")->cancelled};
    for (const char* name : given(output_names, output_count, "output_names"))
      options.outputs.emplace_back(given(name, "output_names[i]"));
    std::map<std::string, Tensor> feeds;
    for (size_t i = 0; i < input_count; ++i) {
      const char* name = given(given(input_names, "input_names")[i], "input_names[i]");
      feeds[name] = given(given(inputs, "inputs")[i], "inputs[i]")->tensor;
    }
    std::vector<std::unique_ptr<SanderlingTensor>> made;
    for (Tensor& tensor : session->session.run(feeds, options))
      made.push_back(std::make_unique<SanderlingTensor>(std::move(tensor)));
    for (size_t i = 0; i < output_count; ++i) results[i] = made[i].release();
  });
}

void sanderling_session_set_cancelled(SanderlingSession* session, int cancelled) {
  session->cancelled = cancelled != 0;
}

void sanderling_session_release(SanderlingSession* session) { delete session; }

const char* sanderling_value_name(const SanderlingValueInfo* value) {
  return info_of(value).name.c_str();
}

int32_t sanderling_value_type(const SanderlingValueInfo* value) {
  return static_cast<int32_t>(info_of(value).dtype);
}

int64_t sanderling_value_rank(const SanderlingValueInfo* value) {
  const auto& shape = info_of(value).shape;
  return shape ? std::ssize(*shape) : -1;
}

int64_t sanderling_value_length(const SanderlingValueInfo* value, size_t axis) {
  const auto& shape = info_of(value).shape;
  return shape && axis < shape->size() ? (*shape)[axis].size.value_or(-1) : -1;
}

SanderlingError* sanderling_tensor_create(int32_t type, size_t rank, const int64_t* shape,
                                          const void* data, size_t size,
                                          SanderlingTensor** tensor) {
  return attempt([&] {
    SanderlingTensor*& result = *given(tensor, "tensor");
    if (type < 0 || type > UINT8_MAX)
      fail(ErrorCode::InvalidArgument, "{} is not an element type", type);
    const std::span bytes = given(static_cast<const std::byte*>(data), size, "data");
    result = new SanderlingTensor(
        Tensor::copy_of(static_cast<DType>(type), shape_of(rank, shape), bytes));
  });
}

SanderlingError* sanderling_tensor_create_strings(size_t rank, const int64_t* shape,
                                                  const char* const* strings, size_t count,
                                                  SanderlingTensor** tensor) {
  return attempt([&] {
    SanderlingTensor*& result = *given(tensor, "tensor");
    std::vector<std::string> copies;
    for (const char* string : given(strings, count, "strings"))
      copies.emplace_back(given(string, "strings[i]"));
    result = new SanderlingTensor(Tensor(std::move(copies), shape_of(rank, shape)));
  });
}

int32_t sanderling_tensor_type(const SanderlingTensor* tensor) {
  return static_cast<int32_t>(tensor->tensor.dtype());
}
size_t sanderling_tensor_rank(const SanderlingTensor* tensor) {
  return tensor->tensor.shape().size();
}
const int64_t* sanderling_tensor_shape(const SanderlingTensor* tensor) {
  return tensor->tensor.shape().data();
}
size_t sanderling_tensor_count(const SanderlingTensor* tensor) { return tensor->tensor.size(); }

void* sanderling_tensor_data(SanderlingTensor* tensor) {
  return tensor->tensor.dtype() == DType::String ? nullptr : tensor->tensor.bytes().data();
}

const char* sanderling_tensor_string(const SanderlingTensor* tensor, size_t index) {
  return index < tensor->strings.size() ? tensor->strings[index].c_str() : nullptr;
}

void sanderling_tensor_release(SanderlingTensor* tensor) { delete tensor; }
