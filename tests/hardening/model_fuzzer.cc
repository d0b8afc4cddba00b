// Reads a model, and runs it on the CPU with two sizes of input. Some models are also trained.
#include <algorithm>
#include <random>

#include "fuzzing.h"
#include "onnx/file/wire.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

namespace sanderling::fuzzing {
namespace {

void run(std::span<const std::byte> model, bool optimize) {
  SessionOptions options = kOptions;
  options.optimize = optimize;
  Session session(model, options);
  for (const int64_t length : {3, 2}) {
    std::map<std::string, AnyValue> inputs;
    for (const ValueInfo& input : session.model().inputs) {
      const Tensor tensor = input_for(input, length);
      inputs[input.name] = input.sequence ? AnyValue(std::vector{tensor, tensor}) : tensor;
    }
    expect_only_errors([&] { session.run_any(inputs, {.cancel = patience()}); });
  }
}

/// Changing bytes at random nearly always breaks the lengths of the messages around them.
class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  /// Changes one field, at any depth.
  std::string message(const std::string& bytes) {
    std::vector<Field> fields = fields_of(bytes);
    if (fields.empty()) return plain(bytes);
    // Longer fields are chosen more often, which leads to the graph and its nodes.
    std::vector<double> weights;
    weights.reserve(fields.size());
    for (const Field& field : fields)
      weights.push_back(std::min<size_t>(field.bytes.size(), 200) + 4.0);
    const auto chosen =
        fields.begin() + std::discrete_distribution(weights.begin(), weights.end())(random_);
    if (one_in(24)) {
      fields.erase(chosen);
    } else if (one_in(24)) {
      fields.push_back(*chosen);
    } else if (chosen->number) {
      chosen->number = near(*chosen->number);
    } else {
      chosen->bytes = one_in(12) ? plain(chosen->bytes) : message(chosen->bytes);
    }
    std::string result;
    protozero::pbf_writer out(result);
    for (Field& field : fields) {
      if (field.number) {
        out.add_uint64(field.tag, *field.number);
      } else if (field.is_word) {
        uint32_t word = 0;
        field.bytes.copy(reinterpret_cast<char*>(&word), sizeof(word));
        out.add_fixed32(field.tag, word);
      } else {
        out.add_bytes(field.tag, field.bytes);
      }
    }
    return result;
  }

 private:
  struct Field {
    uint32_t tag;
    std::optional<uint64_t> number;
    std::string bytes;
    bool is_word = false;
  };

  /// None if it is no message.
  static std::vector<Field> fields_of(const std::string& bytes) {
    using enum protozero::pbf_wire_type;
    std::vector<Field> fields;
    try {
      for (protozero::pbf_reader in(bytes); in.next();) {
        Field& field = fields.emplace_back(Field{in.tag()});
        if (in.wire_type() == fixed64) return {};
        if (in.wire_type() == varint) field.number = in.get_uint64();
        if (in.wire_type() == length_delimited) field.bytes = in.get_bytes();
        if (in.wire_type() != fixed32) continue;
        const uint32_t word = in.get_fixed32();
        field = {
            field.tag, {}, std::string(reinterpret_cast<const char*>(&word), sizeof(word)), true};
      }
    } catch (const std::exception&) {
      return {};
    }
    return fields;
  }

  bool one_in(unsigned count) { return random_() % count == 0; }

  uint64_t near(uint64_t number) {
    if (one_in(2)) return (one_in(2) ? number : 0) + random_() % 9 - 4;
    const uint64_t edge = (uint64_t{1} << random_() % 64) + random_() % 3 - 1;
    return one_in(3) ? -edge : edge;
  }

  /// Text, or the elements of a tensor.
  std::string plain(std::string bytes) {
    if (bytes.size() % 8 == 0 && !bytes.empty() && !one_in(3)) {
      const size_t at = random_() % (bytes.size() / 8) * 8;
      uint64_t element = 0;
      bytes.copy(reinterpret_cast<char*>(&element), 8, at);
      element = near(element);
      return bytes.replace(at, 8, reinterpret_cast<const char*>(&element), 8);
    }
    const size_t size = bytes.size();
    bytes.resize(size + 16);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
    return bytes;
  }

  std::minstd_rand random_;
};

}  // namespace
}  // namespace sanderling::fuzzing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sanderling::fuzzing;
  const std::span model = std::as_bytes(std::span(data, size));
  expect_only_errors([&] { run(model, size % 8 != 1); });
  if (size % 8 == 0) expect_only_errors([&] { train_once({model, {.loss = "mse"}, kOptions}); });
  if (size % 8 == 4) {
    expect_only_errors(
        [&] { train_once({model, {.loss = "mse", .lora = sanderling::Lora()}, kOptions}); });
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  if (seed % 16 == 0) return LLVMFuzzerMutate(data, size, room);
  std::string bytes(reinterpret_cast<const char*>(data), size);
  sanderling::fuzzing::Mutator mutator(seed);
  for (unsigned round = 0; round <= seed / 16 % 2; ++round) bytes = mutator.message(bytes);
  return bytes.copy(reinterpret_cast<char*>(data), room);
}
// NOLINTEND(readability-identifier-naming)
