// Protobuf's wire format, through protozero.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnx/file/utf8.h"

namespace sanderling::onnx {
[[noreturn]] void fail_malformed();
}

// Some of protozero's assertions are about its input, which we do not trust.
#define protozero_assert(condition) ((condition) ? void() : sanderling::onnx::fail_malformed())

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace sanderling::onnx {

using Message = protozero::pbf_reader;

// Each of these consumes the current field.

std::string_view get_bytes(Message& message);
inline std::string get_text(Message& message) { return as_text(get_bytes(message)); }
/// Repeated fields, packed or not.
void append_integers(Message& message, std::vector<int64_t>& integers);
void append_fixed(Message& message, std::string& bytes);
/// A StringStringEntryProto.
std::pair<std::string, std::string> get_entry(Message& message,
                                              std::string (*get_value)(Message&) = get_text);

}  // namespace sanderling::onnx
