// The models of a train step and an eval step. Their state inputs are the course's parameters.
#pragma once

#include "training/course.h"

namespace sanderling::training {

std::unique_ptr<FrontEnd> eval_step(ModelDef model, const Course& course, Constants& constants);

struct TrainStep {
  /// Its last state input is a U32 for Dropout. It gives the new statistics, and then the gradient
  /// of each trainable parameter.
  std::unique_ptr<FrontEnd> model;
  /// Which parameter each of those statistics is.
  std::vector<size_t> statistics;
};

TrainStep train_step(ModelDef model, const Course& course, Constants& constants);

}  // namespace sanderling::training
