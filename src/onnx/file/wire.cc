#include "onnx/file/wire.h"

#include "base/fail.h"

namespace sanderling::onnx {
namespace {

using protozero::pbf_wire_type;

template <class T>
void append_value(T value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

void fail_malformed() { fail(ErrorCode::InvalidModel, "the data is not valid protobuf"); }

std::string_view get_bytes(Message& message) {
  const auto view = message.get_view();
  return {view.data(), view.size()};
}

void append_integers(Message& message, std::vector<int64_t>& integers) {
  if (message.wire_type() != pbf_wire_type::length_delimited) {
    integers.push_back(message.get_int64());
    return;
  }
  for (const int64_t integer : message.get_packed_int64()) integers.push_back(integer);
}

void append_fixed(Message& message, std::string& bytes) {
  if (message.wire_type() == pbf_wire_type::fixed32) {
    append_value(message.get_fixed32(), bytes);
  } else if (message.wire_type() == pbf_wire_type::fixed64) {
    append_value(message.get_fixed64(), bytes);
  } else {
    bytes += get_bytes(message);
  }
}

std::pair<std::string, std::string> get_entry(Message& message,
                                              std::string (*get_value)(Message&)) {
  std::pair<std::string, std::string> result;
  for (Message entry = message.get_message(); entry.next();) {
    if (entry.tag() == 1) {
      result.first = get_text(entry);
    } else if (entry.tag() == 2) {
      result.second = get_value(entry);
    } else {
      entry.skip();
    }
  }
  return result;
}

}  // namespace sanderling::onnx
