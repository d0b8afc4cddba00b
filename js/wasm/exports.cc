#include "exports.h"

#include <new>

namespace sanderling::js {

Detached answer(Task<Value> (*work)(const Value&), Value request, Value reply) {
  const auto reject = [&](ErrorCode code, std::string_view message) {
    reply.call("reject", {name_of(code), message});
  };
  try {
    const Value result = co_await work(request);
    reply.call("resolve", {result});
  } catch (const Error& error) {
    reject(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    reject(ErrorCode::OutOfMemory, "the WebAssembly heap cannot grow any further");
  } catch (const std::exception& error) {
    reject(ErrorCode::Internal, text("internal error: {}", error.what()));
  }
}

std::map<std::string, std::string> settings_of(const Value& entries) {
  std::map<std::string, std::string> settings;
  for (const Value& entry : entries.items())
    settings[entry["key"].string()] = entry["value"].string();
  return settings;
}

}  // namespace sanderling::js
