// How the TypeScript calls in. js/src/protocol.ts has the type of each request and result.
#pragma once

#include <map>

#include "base/task.h"
#include "base/web/value.h"

/// Starts the definition of an exported coroutine, which takes a request and returns a Value.
#define SANDERLING_EXPORT(name, request)                                            \
  static Task<Value> name(request);                                                 \
  [[clang::export_name(#name)]] void export_##name(Handle argument, Handle reply) { \
    answer(name, Value::take(argument), Value::take(reply));                        \
  }                                                                                 \
  static Task<Value> name(request)

namespace sanderling::js {

/// Calls `reply.resolve` or `reply.reject`, before returning if the work did not have to wait.
Detached answer(Task<Value> (*work)(const Value&), Value request, Value reply);

/// JavaScript holds an object of ours by its address, until it asks us to delete it.
template <class T>
Value address_of(std::unique_ptr<T> object) {
  return reinterpret_cast<uintptr_t>(object.release());
}
template <class T>
T& object_at(const Value& address) {
  return *reinterpret_cast<T*>(static_cast<uintptr_t>(address.integer()));
}

/// From a list of {key, value}.
std::map<std::string, std::string> settings_of(const Value& entries);

}  // namespace sanderling::js
