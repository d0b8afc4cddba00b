#include "session/signature.h"

#include <algorithm>

#include "base/buffer.h"

namespace sanderling {
namespace {

std::string describe(const std::vector<Axis>& shape) {
  std::string axes;
  for (const Axis& axis : shape) {
    axes += axes.empty() ? "" : ", ";
    axes += axis.size ? std::to_string(*axis.size) : axis.name.empty() ? "?" : axis.name;
  }
  return "[" + axes + "]";
}

void check_type(const ValueInfo& declared, const Tensor& tensor) {
  if (!tensor) {
    fail(ErrorCode::InvalidArgument, "input '{}' is a default-constructed or moved-from tensor",
         declared.name);
  }
  if (declared.dtype != DType::Undefined && tensor.dtype() != declared.dtype) {
    fail(ErrorCode::InvalidArgument, "input '{}' should be {}, but is {}", declared.name,
         name_of(declared.dtype), name_of(tensor.dtype()));
  }
}

/// Returns a bit for each axis whose length the model leaves open.
uint32_t check_shape(const ValueInfo& declared, const Tensor& tensor) {
  // ONNX Runtime lets any shape stand for a scalar's, and its clients pass [1].
  if (!declared.shape || declared.shape->empty()) return ~uint32_t{0};
  const auto fits = [](const Axis& axis, int64_t length) {
    return axis.size.value_or(length) == length;
  };
  if (!std::ranges::equal(*declared.shape, tensor.shape(), fits)) {
    fail(ErrorCode::InvalidArgument, "input '{}' should have shape {}, but has {}", declared.name,
         describe(*declared.shape), sanderling::describe(tensor.shape()));
  }
  uint32_t open = 0;
  for (size_t axis = 0; axis < std::min<size_t>(declared.shape->size(), Graph::kMaxRank); ++axis) {
    if (!(*declared.shape)[axis].size) open |= 1U << axis;
  }
  return open;
}

void check_map(const ValueInfo& declared, const std::vector<Tensor>* parts) {
  const auto is = [&](size_t part, DType type, size_t rank) {
    const Tensor& tensor = (*parts)[part];
    return tensor && tensor.dtype() == type && tensor.shape().size() == rank;
  };
  if (!parts || parts->size() != 2 || !is(0, declared.key_dtype, 1) ||
      !is(1, declared.dtype, declared.sequence ? 2 : 1) ||
      (*parts)[0].size() != (*parts)[1].shape().back()) {
    fail(ErrorCode::InvalidArgument, "input '{}' should be a map: {} keys, and as many {} values",
         declared.name, name_of(declared.key_dtype), name_of(declared.dtype));
  }
}

Register checked(const ValueInfo& declared, const AnyValue& value) {
  const auto* tensor = std::get_if<Tensor>(&value);
  const auto* sequence = std::get_if<std::vector<Tensor>>(&value);
  if (declared.is_map() && (tensor || sequence || !declared.optional)) {
    check_map(declared, sequence);
    return {value};
  }
  if (tensor ? declared.sequence : sequence ? !declared.sequence : !declared.optional) {
    fail(ErrorCode::InvalidArgument, "input '{}' should be a {}", declared.name,
         declared.sequence ? "sequence of tensors" : "tensor");
  }
  if (sequence) {
    for (const Tensor& element : *sequence) check_type(declared, element);
  }
  if (!tensor) return {value};
  check_type(declared, *tensor);
  return {.value = value, .dynamic_axes = check_shape(declared, *tensor)};
}

}  // namespace

std::string names_of(const std::vector<ValueInfo>& values) {
  std::string names;
  for (const ValueInfo& value : values)
    names += text("{}'{}'", names.empty() ? "" : ", ", value.name);
  return names.empty() ? "none" : names;
}

ModelInfo with_dimensions(ModelInfo model, const std::map<std::string, int64_t>& dimensions) {
  for (const auto& [name, length] : dimensions) {
    if (length < 0) fail(ErrorCode::InvalidArgument, "dimension '{}' cannot be {}", name, length);
  }
  for (std::vector<ValueInfo>* values : {&model.inputs, &model.outputs}) {
    for (ValueInfo& value : *values) {
      if (!value.shape) continue;
      for (Axis& axis : *value.shape) {
        if (!axis.size && dimensions.contains(axis.name)) axis = {dimensions.at(axis.name)};
      }
    }
  }
  return model;
}

void load_inputs(const ModelInfo& model, const std::map<std::string, AnyValue>& inputs,
                 std::vector<Register>& registers) {
  size_t index = 0;
  size_t given = 0;
  const ValueInfo* missing = nullptr;
  for (const std::vector<ValueInfo>* values : {&model.inputs, &model.overridable_inputs}) {
    for (const ValueInfo& declared : *values) {
      if (const auto input = inputs.find(declared.name); input != inputs.end()) {
        registers[index] = checked(declared, input->second);
        ++given;
      } else if (values == &model.inputs && !declared.optional && !missing) {
        missing = &declared;
      }
      ++index;
    }
  }
  for (auto input = inputs.begin(); given < inputs.size() && input != inputs.end(); ++input) {
    if (!std::ranges::count(model.inputs, input->first, &ValueInfo::name) &&
        !std::ranges::count(model.overridable_inputs, input->first, &ValueInfo::name)) {
      fail(ErrorCode::InvalidArgument, "the model has no input '{}'; its inputs are {}",
           input->first, names_of(model.inputs));
    }
  }
  if (missing) {
    fail(ErrorCode::InvalidArgument, "input '{}' is missing; the model needs {}", missing->name,
         names_of(model.inputs));
  }
}

std::optional<std::map<std::string, AnyValue>> placeholder_inputs(
    const ModelInfo& model, std::optional<int64_t> open_length) {
  std::map<std::string, AnyValue> inputs;
  for (const ValueInfo& input : model.inputs) {
    if (input.sequence || input.is_map() || input.optional) return {};
    if (!input.shape || !is_known(input.dtype)) return {};
    std::vector<int64_t> shape;
    for (const Axis& axis : *input.shape) {
      const std::optional<int64_t> length = axis.size ? axis.size : open_length;
      if (!length) return {};
      shape.push_back(*length);
    }
    byte_count(input.dtype, shape);
    inputs[input.name] = TensorAccess::make(input.dtype, shape, std::make_shared<Buffer>());
  }
  return inputs;
}

void refuse_output(const ModelInfo& model, const std::string& name) {
  fail(ErrorCode::InvalidArgument, "the model has no output '{}'; its outputs are {}", name,
       names_of(model.outputs));
}

}  // namespace sanderling
