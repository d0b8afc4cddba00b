// Low-rank adapters, as in Hu et al., "LoRA: Low-Rank Adaptation of Large Language Models" (2021).
#pragma once

#include "sanderling/adapter.h"
#include "training/course.h"

namespace sanderling::training {

/// Gives the course's model the adapter of `options.lora` as its parameters, and sets what is
/// exported. `saved` is what a checkpoint held.
void add_adapter(Course& course, const TrainingOptions& options, const Provenance& provenance,
                 std::map<std::string, Parameter> saved, Constants& constants);

/// `values` are the parameters', on the host.
AdapterFile adapter_of(const Course& course, std::span<const Tensor> values);

}  // namespace sanderling::training
