#include "base/web/value.h"

#include "base/fail.h"

namespace sanderling::js {

// The host reads arrays of these in place.
static_assert(sizeof(Value) == 4 && sizeof(Field) == 8);

namespace host {
SANDERLING_IMPORT("number") Handle number(double value);
SANDERLING_IMPORT("string") Handle string(const char* utf8, size_t size);
SANDERLING_IMPORT("literal") Handle literal(const char* text);
/// A string's place among the latest few, or for a new one the complement of the place that it
/// takes.
SANDERLING_IMPORT("numberWord") int number_word(Handle value);
SANDERLING_IMPORT("view") Handle view(const std::byte* bytes, size_t size);
SANDERLING_IMPORT("array") Handle array(const Value* items, size_t count);
SANDERLING_IMPORT("record") Handle record(const Field* fields, size_t count);
SANDERLING_IMPORT("copy") Handle copy(Handle value);
SANDERLING_IMPORT("release") void release(Handle value);
SANDERLING_IMPORT("toNumber") double to_number(Handle value);
SANDERLING_IMPORT("toUtf8") Handle to_utf8(Handle value);
SANDERLING_IMPORT("get") Handle get(Handle object, const char* key);
SANDERLING_IMPORT("at") Handle at(Handle array, size_t index);
SANDERLING_IMPORT("call")
Handle call(Handle object, const char* method, const Value* arguments, size_t count);
/// Returns whether the value is a promise, and then calls `resume` once that is settled.
SANDERLING_IMPORT("wait") bool wait(Handle value, Value::Awaiter* awaiter);
}  // namespace host

Handle Value::new_number(double number) { return host::number(number); }
Value::Value(std::string_view text) : handle_(host::string(text.data(), text.size())) {}
Value::Value(const std::vector<Value>& items) : handle_(host::array(items.data(), items.size())) {}
Value::Value(const Value& other) : handle_(host::copy(other.handle_)) {}

Value& Value::operator=(Value other) noexcept {
  std::swap(handle_, other.handle_);
  return *this;
}

Value::~Value() {
  if (handle_) host::release(handle_);
}

Value Value::take(Handle handle) {
  Value value;
  value.handle_ = std::abs(handle);
  if (handle >= 0) return value;
  const std::string name = value["code"].string();
  auto code = ErrorCode::InvalidArgument;
  while (code != ErrorCode::Internal && name != name_of(code)) {
    code = static_cast<ErrorCode>(static_cast<int>(code) + 1);
  }
  throw Error(code, value["message"].string());
}

Value Value::record(std::initializer_list<Field> fields) {
  return take(host::record(fields.begin(), fields.size()));
}

Value Value::record(const std::vector<Field>& fields) {
  return take(host::record(fields.data(), fields.size()));
}

Value Value::literal(const char* text) { return take(host::literal(text)); }

Value Value::view(std::span<const std::byte> bytes) {
  return take(host::view(bytes.data(), bytes.size()));
}

double Value::number() const { return host::to_number(handle_); }

std::string Value::string() const {
  const Value utf8 = take(host::to_utf8(handle_));
  std::string text(static_cast<size_t>(utf8["length"].integer()), ' ');
  utf8.copy_to(std::as_writable_bytes(std::span(text)));
  return text;
}

const std::string& Value::word() const {
  static std::vector<std::string> words;
  const int place = host::number_word(handle_);
  if (place >= 0) return words[place];
  words.resize(~place);
  return words.emplace_back(string());
}

std::vector<Value> Value::items() const {
  std::vector<Value> items(exists() ? static_cast<size_t>((*this)["length"].integer()) : 0);
  for (size_t i = 0; i < items.size(); ++i) items[i] = take(host::at(handle_, i));
  return items;
}

void Value::copy_to(std::span<std::byte> bytes) const { view(bytes).call("set", {*this}); }

Value Value::operator[](const char* key) const { return take(host::get(handle_, key)); }

Value Value::call(const char* method, std::initializer_list<Value> arguments) const {
  return take(host::call(handle_, method, arguments.begin(), arguments.size()));
}

Value::Awaiter Value::operator co_await() const { return {*this}; }

bool Value::Awaiter::await_suspend(std::coroutine_handle<> coroutine) {
  if (!host::wait(value.handle_, this)) return false;
  waiter = coroutine;
  return true;
}

Value Value::Awaiter::await_resume() { return waiter ? take(outcome) : std::move(value); }

[[clang::export_name("resume")]] void resume(Value::Awaiter* awaiter, Handle outcome) {
  awaiter->outcome = outcome;
  awaiter->waiter.resume();
}

}  // namespace sanderling::js
