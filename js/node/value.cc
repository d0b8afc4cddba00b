#include "js/node/value.h"

#include <algorithm>

#include "sanderling/error.h"

namespace sanderling::js {

void check(napi_status status) {
  if (status == napi_ok) return;
  const napi_extended_error_info* info = nullptr;
  napi_get_last_error_info(current_env, &info);
  throw Error(ErrorCode::InvalidArgument,
              info && info->error_message ? info->error_message : "a call to Node failed");
}

Value::Value() { check(napi_get_undefined(current_env, &handle_)); }
Value::Value(double number) { check(napi_create_double(current_env, number, &handle_)); }

Value::Value(const std::string& text) {
  check(napi_create_string_utf8(current_env, text.data(), text.size(), &handle_));
}

Value Value::record(std::initializer_list<std::pair<const char*, Value>> members) {
  napi_value object = nullptr;
  check(napi_create_object(current_env, &object));
  for (const auto& [key, value] : members) {
    check(napi_set_named_property(current_env, object, key, value.handle_));
  }
  return object;
}

Value Value::array_of(std::span<const Value> values) {
  napi_value array = nullptr;
  check(napi_create_array_with_length(current_env, values.size(), &array));
  for (uint32_t i = 0; i < values.size(); ++i) {
    check(napi_set_element(current_env, array, i, values[i].handle_));
  }
  return array;
}

Value Value::copy_of(std::span<const std::byte> bytes) {
  napi_value buffer = nullptr, array = nullptr;
  void* address = nullptr;
  check(napi_create_arraybuffer(current_env, bytes.size(), &address, &buffer));
  std::ranges::copy(bytes, static_cast<std::byte*>(address));
  check(napi_create_typedarray(current_env, napi_uint8_array, bytes.size(), buffer, 0, &array));
  return array;
}

bool Value::exists() const {
  napi_valuetype type{};
  check(napi_typeof(current_env, handle_, &type));
  return type != napi_undefined && type != napi_null;
}

bool Value::is_array() const {
  bool is_array = false;
  check(napi_is_array(current_env, handle_, &is_array));
  return is_array;
}

Value Value::operator[](const char* key) const {
  napi_value member = nullptr;
  check(napi_get_named_property(current_env, handle_, key, &member));
  return member;
}

std::vector<Value> Value::items() const {
  uint32_t count = 0;
  check(napi_get_array_length(current_env, handle_, &count));
  std::vector<Value> items(count, Value(handle_));
  for (uint32_t i = 0; i < count; ++i) {
    check(napi_get_element(current_env, handle_, i, &items[i].handle_));
  }
  return items;
}

bool Value::flag() const {
  bool flag = false;
  check(napi_get_value_bool(current_env, handle_, &flag));
  return flag;
}

int64_t Value::integer() const {
  int64_t number = 0;
  check(napi_get_value_int64(current_env, handle_, &number));
  return number;
}

std::string Value::string() const {
  size_t size = 0;
  check(napi_get_value_string_utf8(current_env, handle_, nullptr, 0, &size));
  std::string text(size, '\0');
  check(napi_get_value_string_utf8(current_env, handle_, text.data(), size + 1, &size));
  return text;
}

std::span<const std::byte> Value::bytes() const {
  size_t count = 0;
  void* address = nullptr;
  napi_typedarray_type type{};
  check(napi_get_typedarray_info(current_env, handle_, &type, &count, &address, nullptr, nullptr));
  if (type != napi_uint8_array) throw Error(ErrorCode::InvalidArgument, "expected a Uint8Array");
  return {static_cast<const std::byte*>(address), count};
}

}  // namespace sanderling::js
