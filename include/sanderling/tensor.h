#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

namespace sanderling {

/// Element types, numbered as in ONNX. Those narrower than a byte take a whole byte each, with the
/// value in its low bits.
enum class DType : uint8_t {
  Undefined = 0,
  F32 = 1,
  U8 = 2,
  I8 = 3,
  U16 = 4,
  I16 = 5,
  I32 = 6,
  I64 = 7,
  String = 8,
  Bool = 9,
  F16 = 10,
  F64 = 11,
  U32 = 12,
  U64 = 13,
  BF16 = 16,
  F8E4M3FN = 17,
  F8E4M3FNUZ = 18,
  F8E5M2 = 19,
  F8E5M2FNUZ = 20,
  U4 = 21,
  I4 = 22,
  F4E2M1 = 23,
  F8E8M0 = 24,
  U2 = 25,
  I2 = 26,
  F6E2M3 = 27,
  F6E3M2 = 28,
};

/// The name that NumPy or ml_dtypes gives the type, such as "float32"; "string" for String.
const char* name_of(DType type);
/// Bytes that one element takes in a tensor.
size_t size_of(DType type);

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_floating_point_v<T>) {
    static_assert(sizeof(T) <= 8);
    return sizeof(T) == 4 ? DType::F32 : DType::F64;
  } else {
    static_assert(std::is_integral_v<T>, "read other element types through bytes()");
    constexpr bool sign = std::is_signed_v<T>;
    if (sizeof(T) == 1) return sign ? DType::I8 : DType::U8;
    if (sizeof(T) == 2) return sign ? DType::I16 : DType::U16;
    if (sizeof(T) == 4) return sign ? DType::I32 : DType::U32;
    return sign ? DType::I64 : DType::U64;
  }
}

/// Only browsers have WebNN.
enum class DeviceKind : uint8_t { Cpu, WebGpu, WebNN, Cuda };

/// "cpu", "webgpu", "webnn" or "cuda".
const char* name_of(DeviceKind kind);

struct Device {
  DeviceKind kind = DeviceKind::Cpu;
  int index = 0;
  bool operator==(const Device&) const = default;
};

class Buffer;

/// A dense row-major array on one device. Copies of a Tensor share its elements.
class Tensor {
 public:
  Tensor() = default;
  /// Zeros, on the CPU.
  Tensor(DType type, std::vector<int64_t> shape);
  /// Strings, on the CPU.
  Tensor(std::vector<std::string> strings, std::vector<int64_t> shape);

  static Tensor copy_of(DType type, std::vector<int64_t> shape, std::span<const std::byte> bytes);
  template <class T>
  static Tensor copy_of(const std::vector<T>& elements, std::vector<int64_t> shape) {
    return copy_of(dtype_of<T>(), std::move(shape), std::as_bytes(std::span(elements)));
  }
  /// Uses the caller's memory in place, and holds `owner` for as long as it does.
  static Tensor view_of(DType type, std::vector<int64_t> shape, std::span<std::byte> bytes,
                        std::shared_ptr<const void> owner = nullptr);
  /// The same for memory on the CPU or on a CUDA device.
  static Tensor view_of(DType type, std::vector<int64_t> shape, Device device, void* address,
                        std::shared_ptr<const void> owner = nullptr);

  /// False for a default-constructed or moved-from tensor.
  explicit operator bool() const { return buffer_ != nullptr; }
  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  /// The number of elements.
  int64_t size() const;
  Device device() const;

  /// These three throw unless the tensor is on the CPU and has the type asked for.
  std::span<std::byte> bytes() const;
  template <class T>
  std::span<T> elements() const {
    return {static_cast<T*>(checked_data(dtype_of<std::remove_const_t<T>>())),
            static_cast<size_t>(size())};
  }
  std::vector<std::string> strings() const;

  /// This tensor if it is on `device` already, else a copy there.
  Tensor to(Device device) const;
  /// Where the elements are, on the CPU or on a CUDA device. The pointer keeps them alive.
  std::shared_ptr<void> address() const;
  /// Waits until the elements are computed, and throws what their run failed with. Only the output
  /// of a run that did not wait needs it, and `to`, `address` and `assign` do it too.
  void wait() const;
  /// Overwrites the elements from a tensor of the same type and shape.
  void assign(const Tensor& source) const;

 private:
  friend struct TensorAccess;
  void* checked_data(DType expected) const;

  DType dtype_ = DType::Undefined;
  std::vector<int64_t> shape_;
  std::shared_ptr<Buffer> buffer_;
};

/// What a model's input or output can be: an empty optional, a tensor, or a sequence of tensors.
using AnyValue = std::variant<std::monostate, Tensor, std::vector<Tensor>>;

/// Reads and writes ONNX's TensorProto, the format of `.pb` test data.
Tensor parse_tensor_proto(std::span<const std::byte> bytes);
std::string to_tensor_proto(const Tensor& tensor, const std::string& name);

}  // namespace sanderling
