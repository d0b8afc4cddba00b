// A JavaScript value, for the length of one call from Node. It has the members of the browser's
// Value that the reports use.
#pragma once

#include <node_api.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace sanderling::js {

/// That of the call that this thread is serving.
inline thread_local napi_env current_env = nullptr;

/// Throws unless it is napi_ok.
void check(napi_status status);

class Value {
 public:
  /// Undefined.
  Value();
  Value(napi_value handle) : handle_(handle) {}  // NOLINT(google-explicit-constructor)
  Value(double number);                          // NOLINT(google-explicit-constructor)
  template <std::integral Integer>
  Value(Integer number)
      : Value(static_cast<double>(number)) {}            // NOLINT(google-explicit-constructor)
  Value(const std::string& text);                        // NOLINT(google-explicit-constructor)
  Value(const char* text) : Value(std::string(text)) {}  // NOLINT(google-explicit-constructor)

  static Value record(std::initializer_list<std::pair<const char*, Value>> members);
  template <class Items, class Convert = std::identity>
  static Value array(const Items& items, Convert convert = {}) {
    std::vector<Value> values;
    for (const auto& item : items) values.emplace_back(convert(item));
    return array_of(values);
  }
  /// A Uint8Array.
  static Value copy_of(std::span<const std::byte> bytes);

  napi_value handle() const { return handle_; }
  bool exists() const;
  bool is_array() const;
  Value operator[](const char* key) const;
  std::vector<Value> items() const;
  bool flag() const;
  int64_t integer() const;
  std::string string() const;
  /// Those of a Uint8Array.
  std::span<const std::byte> bytes() const;

 private:
  static Value array_of(std::span<const Value> values);

  napi_value handle_ = nullptr;
};

}  // namespace sanderling::js
