#include "training/checkpoint.h"

#include <algorithm>
#include <cstring>

#include "base/buffer.h"
#include "base/scalar.h"
#include "checkpoint_generated.h"
#include "onnx/file/tensor_proto.h"

namespace sanderling::training {
namespace {

using flatbuffers::Offset;

/// The oldest that is read, and the one that is written. The second added data in another file.
constexpr int kOldestVersion = 1, kVersion = 2;
constexpr uint64_t kMostBytes = 2'000'000'000;
/// The optimizer group that ONNX Runtime uses.
constexpr const char* kGroup = "group0";

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr bool kChecksSums = false;  // no mutation would get past it
#else
constexpr bool kChecksSums = true;
#endif

/// Any change within one word changes it.
uint64_t checksum_of(std::span<const std::byte> bytes) {
  uint64_t sum = bytes.size();
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min(sizeof(word), bytes.size() - at));
    sum = std::rotl((sum ^ word) * 0x9e3779b97f4a7c15, 29);
  }
  return sum;
}

/// Sets the checksum, and returns the one that was there.
uint64_t exchange_checksum(std::span<std::byte> bytes, uint64_t checksum) {
  stored::Extension& extension = *stored::GetMutableCheckpoint(bytes.data())->mutable_extension();
  const uint64_t old = extension.checksum();
  extension.mutate_checksum(checksum);
  return old;
}

template <class T>
std::vector<const T*> all_of(const flatbuffers::Vector<Offset<T>>* tables) {
  return tables ? std::vector<const T*>(tables->begin(), tables->end()) : std::vector<const T*>();
}

class Reader {
 public:
  explicit Reader(size_t file_bytes) : unread_(file_bytes) {}

  Progress read(const stored::Checkpoint& file) {
    if (!file.parameters()) fail(ErrorCode::InvalidModel, "it has no parameters");
    progress_.nominal = file.parameters()->nominal();
    for (const auto* tensor : all_of(file.parameters()->trainable())) add_parameter(*tensor, true);
    for (const auto* tensor : all_of(file.parameters()->frozen())) add_parameter(*tensor, false);
    for (const stored::Group* group : all_of(file.groups())) read_group(*group);
    if (const stored::Properties* bag = file.properties()) {
      auto& properties = progress_.properties;
      for (const auto* each : all_of(bag->integers()))
        properties.emplace_back(text_of(each->name()), each->value());
      for (const auto* each : all_of(bag->reals()))
        properties.emplace_back(text_of(each->name()), each->value());
      for (const auto* each : all_of(bag->texts()))
        properties.emplace_back(text_of(each->name()), text_of(each->value()));
    }
    if (const stored::Extension* extension = file.extension()) {
      progress_.draws = extension->draws();
      for (const stored::Tensor* gradient : all_of(extension->gradients())) {
        Parameter& parameter = named(gradient->name());
        parameter.gradient = shaped_like(parameter, *gradient);
        progress_.accumulates = true;
      }
    }
    return std::move(progress_);
  }

 private:
  /// Tables can share their parts, so a small file could stand for any amount.
  void spend(size_t bytes) {
    if (bytes > unread_) fail(ErrorCode::InvalidModel, "its parts overlap");
    unread_ -= bytes;
  }

  std::string text_of(const flatbuffers::String* string) {
    spend(string ? string->size() : 0);
    return flatbuffers::GetString(string);
  }

  Tensor tensor_of(const stored::Tensor& stored) {
    const std::string name =
        onnx::as_text(flatbuffers::GetStringView(stored.name()).substr(0, 256));
    if (stored.external_offset() >= 0) {
      fail(ErrorCode::Unsupported, "the data of '{}' is in another file", name);
    }
    const DType type = onnx::to_dtype(stored.data_type());
    if (type == DType::String || type == DType::Bool || bits_of(type) < 8) {
      fail(ErrorCode::Unsupported, "'{}' has the type {}", name, name_of(type));
    }
    if (progress_.nominal) return {type, {0}};
    std::vector<int64_t> shape(stored.dims() ? stored.dims()->size() : 0);
    const size_t size = stored.bytes() ? stored.bytes()->size() : 0;
    spend(size + shape.size());
    // The verifier does not ask that they be aligned.
    if (!shape.empty()) std::memcpy(shape.data(), stored.dims()->Data(), shape.size() * 8);
    if (byte_count(type, shape) != size) {
      fail(ErrorCode::InvalidModel, "'{}' is {}{}, but has {} bytes", name, name_of(type),
           describe(shape), size);
    }
    if (size == 0) return {type, shape};
    return Tensor::copy_of(type, shape, std::as_bytes(std::span(stored.bytes()->data(), size)));
  }

  Tensor shaped_like(const Parameter& parameter, const stored::Tensor& stored) {
    Tensor tensor = tensor_of(stored);
    if (tensor.dtype() != DType::F32 || tensor.shape() != parameter.value.shape()) {
      fail(ErrorCode::InvalidModel, "the state of '{}' should be float32{}", parameter.name,
           describe(parameter.value.shape()));
    }
    return tensor;
  }

  void add_parameter(const stored::Tensor& stored, bool trainable) {
    const std::string name = onnx::as_text(text_of(stored.name()));
    if (!places_.emplace(name, progress_.parameters.size()).second) {
      fail(ErrorCode::InvalidModel, "it has '{}' twice", name);
    }
    progress_.parameters.push_back({name, trainable, tensor_of(stored)});
  }

  Parameter& named(const flatbuffers::String* stored) {
    const std::string name = onnx::as_text(text_of(stored));
    const auto found = places_.find(name);
    if (found == places_.end()) {
      fail(ErrorCode::InvalidModel, "it has state for '{}', which is no parameter", name);
    }
    return progress_.parameters[found->second];
  }

  void read_group(const stored::Group& group) {
    if (flatbuffers::GetStringView(group.name()) != kGroup || progress_.learning_rate) {
      fail(ErrorCode::Unsupported, "it has optimizer groups besides '{}'", kGroup);
    }
    if (group.step() < 0 || group.step() > INT64_MAX / 2) {
      fail(ErrorCode::InvalidModel, "its optimizer is at step {}", group.step());
    }
    progress_.optimizer_steps = group.step();
    progress_.learning_rate = group.learning_rate();
    for (const stored::Moments* moments : all_of(group.moments())) {
      Parameter& parameter = named(moments->parameter());
      std::vector<const stored::Tensor*> tensors = all_of(moments->tensors());
      std::ranges::sort(tensors, {}, [](const stored::Tensor* tensor) {
        return flatbuffers::GetStringView(tensor->name());
      });
      for (const auto* tensor : tensors)
        parameter.moments.push_back(shaped_like(parameter, *tensor));
    }
  }

  Progress progress_;
  std::map<std::string, size_t> places_;
  size_t unread_;
};

Progress verify_and_read(std::span<const std::byte> given) {
  if (given.size() < 8 || !stored::CheckpointBufferHasIdentifier(given.data())) {
    fail(ErrorCode::InvalidModel, "it does not start as one does");
  }
  if (given.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) fail(ErrorCode::Unsupported, "it is over 2 GB");
  // Aligned, and beyond the reach of whoever else writes to the file.
  const Tensor copy = Tensor::copy_of(DType::U8, {std::ssize(given)}, given);
  flatbuffers::Verifier verifier(copy.elements<uint8_t>().data(), given.size());
  if (!stored::VerifyCheckpointBuffer(verifier)) {
    fail(ErrorCode::InvalidModel, "it is damaged or cut short");
  }
  const stored::Checkpoint& file = *stored::GetCheckpoint(copy.bytes().data());
  if (file.extension() && kChecksSums) {
    const uint64_t expected = exchange_checksum(copy.bytes(), 0);
    if (checksum_of(copy.bytes()) != expected) {
      fail(ErrorCode::InvalidModel, "it is damaged: its checksum does not match");
    }
    exchange_checksum(copy.bytes(), expected);  // other parts may overlap it
  }
  if (file.version() < kOldestVersion || file.version() > kVersion) {
    fail(ErrorCode::Unsupported, "it has format version {}, and this release reads up to {}",
         file.version(), kVersion);
  }
  return Reader(given.size()).read(file);
}

class Writer {
 public:
  Bytes write(const Progress& progress) {
    std::vector<Offset<stored::Tensor>> trainable, frozen, gradients;
    std::vector<Offset<stored::Moments>> moments;
    for (const Parameter& parameter : progress.parameters) {
      (parameter.trainable ? trainable : frozen).push_back(tensor(parameter.name, parameter.value));
      if (parameter.gradient) gradients.push_back(tensor(parameter.name, parameter.gradient));
      if (!parameter.moments.empty()) moments.push_back(moments_of(parameter));
    }
    std::vector<Offset<stored::Group>> groups;
    if (progress.learning_rate) {
      groups.push_back(stored::CreateGroupDirect(*out_, kGroup, progress.optimizer_steps,
                                                 *progress.learning_rate, &moments));
    }
    const auto parameters = stored::CreateParametersDirect(*out_, &trainable, &frozen);
    const auto properties = properties_of(progress);
    // A checksum that is not zero gets a place in the file.
    const auto extension =
        stored::CreateExtensionDirect(*out_, 1, progress.draws.value_or(0), &gradients);
    stored::FinishCheckpointBuffer(
        *out_, stored::CreateCheckpointDirect(*out_, kVersion, parameters, &groups, properties,
                                              extension));

    const auto bytes = std::as_writable_bytes(std::span(out_->GetBufferPointer(), out_->GetSize()));
    exchange_checksum(bytes, 0);
    exchange_checksum(bytes, checksum_of(bytes));
    return {bytes, out_};
  }

 private:
  Offset<stored::Tensor> tensor(const std::string& name, const Tensor& tensor) {
    const std::span<const std::byte> bytes = tensor.bytes();
    if (uint64_t{out_->GetSize()} + bytes.size() > kMostBytes) {
      fail(ErrorCode::Unsupported, "a checkpoint holds at most 2 GB");
    }
    const auto elements =
        out_->CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    const auto dims = out_->CreateVector(tensor.shape());
    const auto stored_name = out_->CreateString(name);
    return stored::CreateTensor(*out_, stored_name, out_->CreateSharedString(""), dims,
                                static_cast<int>(tensor.dtype()), elements);
  }

  Offset<stored::Moments> moments_of(const Parameter& parameter) {
    std::vector<Offset<stored::Tensor>> tensors;
    for (const Tensor& moment : parameter.moments)
      tensors.push_back(tensor(text("momentum{}", tensors.size()), moment));
    return stored::CreateMomentsDirect(*out_, parameter.name.c_str(), &tensors);
  }

  Offset<stored::Properties> properties_of(const Progress& progress) {
    std::vector<Offset<stored::Integer>> integers;
    std::vector<Offset<stored::Real>> reals;
    std::vector<Offset<stored::Text>> texts;
    for (const auto& [key, value] : progress.properties) {
      const auto name = out_->CreateString(key);
      if (const auto* integer = std::get_if<int64_t>(&value)) {
        integers.push_back(stored::CreateInteger(*out_, name, *integer));
      } else if (const auto* real = std::get_if<float>(&value)) {
        reals.push_back(stored::CreateReal(*out_, name, *real));
      } else {
        const auto string = out_->CreateString(std::get<std::string>(value));
        texts.push_back(stored::CreateText(*out_, name, string));
      }
    }
    return stored::CreatePropertiesDirect(*out_, &integers, &reals, &texts);
  }

  std::shared_ptr<flatbuffers::FlatBufferBuilder> out_ =
      std::make_shared<flatbuffers::FlatBufferBuilder>();
};

}  // namespace

Progress parse_checkpoint(std::span<const std::byte> bytes) {
  try {
    return verify_and_read(bytes);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidArgument) throw;
    throw Error(ErrorCode::InvalidModel, error.what());
  }
}

Bytes write_checkpoint(const Progress& progress) { return Writer().write(progress); }

}  // namespace sanderling::training
