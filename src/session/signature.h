// Holds what a caller passes against what the model declares.
#pragma once

#include "graph/stage.h"

namespace sanderling {

/// "'a', 'b'"
std::string names_of(const std::vector<ValueInfo>& values);

/// The model's description, with the named dimensions of its inputs and outputs fixed.
ModelInfo with_dimensions(ModelInfo model, const std::map<std::string, int64_t>& dimensions);

/// Checks the inputs and puts them in their registers.
void load_inputs(const ModelInfo& model, const std::map<std::string, AnyValue>& inputs,
                 std::vector<Register>& registers);

/// Tensors that have the inputs' shapes and no elements, if the model fixes all those shapes or
/// there is a length for the axes that it leaves open.
std::optional<std::map<std::string, AnyValue>> placeholder_inputs(
    const ModelInfo& model, std::optional<int64_t> open_length = {});

[[noreturn]] void refuse_output(const ModelInfo& model, const std::string& name);

}  // namespace sanderling
