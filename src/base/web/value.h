// JavaScript values, seen from WebAssembly. js/src/host.ts is the other side.
#pragma once

#include <coroutine>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

/// Declares a function that host.ts provides.
#define SANDERLING_IMPORT(name) [[clang::import_module("host"), clang::import_name(name)]]

namespace sanderling::js {

/// A place in the host's table of values. Zero is undefined or null, and a negative handle is the
/// error that stands in a value's place.
using Handle = int32_t;

struct Field;

/// Keys and method names are string literals: the host remembers them by their address.
class Value {
 public:
  Value() = default;
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Value(Number number) : handle_(new_number(static_cast<double>(number))) {}
  Value(std::string_view text);
  Value(const std::string& text) : Value(std::string_view(text)) {}
  Value(const char* text) : Value(std::string_view(text)) {}
  Value(const std::vector<Value>& items);
  Value(const Value& other);
  Value(Value&& other) noexcept : handle_(std::exchange(other.handle_, 0)) {}
  Value& operator=(Value other) noexcept;
  ~Value();

  /// Takes over a handle. Throws the Error that a negative one stands for.
  static Value take(Handle handle);
  static Value record(std::initializer_list<Field> fields);
  static Value record(const std::vector<Field>& fields);
  /// For a string that lasts and comes often.
  static Value literal(const char* text);
  /// A Uint8Array on these very bytes.
  static Value view(std::span<const std::byte> bytes);
  template <class Range, class Convert = Value (*)(Value)>
  static Value array(const Range& range, Convert convert = [](Value item) { return item; }) {
    std::vector<Value> items;
    items.reserve(std::size(range));
    for (const auto& item : range) items.push_back(convert(item));
    return items;
  }

  bool exists() const { return handle_ != 0; }
  /// Zero if it does not exist.
  double number() const;
  int64_t integer() const { return static_cast<int64_t>(number()); }
  bool flag() const { return number() != 0; }
  std::string string() const;
  /// The same for one of a few that come in every run, such as an input's name. The result lasts
  /// until the next call.
  const std::string& word() const;
  /// An array's elements. None if it does not exist.
  std::vector<Value> items() const;
  /// Copies a Uint8Array of this size.
  void copy_to(std::span<std::byte> bytes) const;

  Value operator[](const char* key) const;
  /// What the method throws becomes an Error.
  Value call(const char* method, std::initializer_list<Value> arguments = {}) const;

  /// Gives what a promise resolves to. Any other value is ready at once.
  struct Awaiter;
  Awaiter operator co_await() const;

 private:
  static Handle new_number(double number);
  Handle handle_ = 0;
};

struct Field {
  const char* key;
  Value value;
};

struct Value::Awaiter {
  Value value;
  std::coroutine_handle<> waiter;
  Handle outcome = 0;

  bool await_ready() const { return false; }
  bool await_suspend(std::coroutine_handle<> coroutine);
  Value await_resume();
};

/// A coroutine that nobody awaits.
struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { __builtin_trap(); }
  };
};

}  // namespace sanderling::js
