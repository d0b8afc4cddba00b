#include "onnx/table.h"

#include <algorithm>

#include "onnx/extras.h"

namespace sanderling::onnx {

extern const Family kElementwise;
extern const Family kActivations;
extern const Family kCasts;
extern const Family kShapes;
extern const Family kMovement;
extern const Family kGenerators;
extern const Family kIndexing;
extern const Family kReductions;
extern const Family kLinearAlgebra;
extern const Family kConvolutions;
extern const Family kPools;
extern const Family kNormalizations;
extern const Family kResizing;
extern const Family kSampling;
extern const Family kRecurrent;
extern const Family kSignal;
extern const Family kRandom;
extern const Family kLosses;
extern const Family kSelection;
extern const Family kStrings;
extern const Family kControlFlow;
extern const Family kSequences;
extern const Family kQuantization;
extern const Family kBlockWeights;
extern const Family kAttention;
extern const Family kStateLayers;
extern const Family kSimplifiedNorm;
extern const Family kFusedAttention;
extern const Family kFusedLayers;
extern const Family kFusedNorms;
extern const Family kLanguageLayers;
extern const Family kExperts;
extern const Family kQuantizedLayers;
extern const Family kPreviewAttention;
extern const Family kOptimizers;
extern const Family kRetired;
extern const Family kAdopted;

std::span<const Family* const> families() {
  static constexpr const Family* kAll[] = {
      &kElementwise,       //
      &kActivations,       //
      &kCasts,             //
      &kShapes,            //
      &kMovement,          //
      &kGenerators,        //
      &kIndexing,          //
      &kReductions,        //
      &kLinearAlgebra,     //
      &kConvolutions,      //
      &kPools,             //
      &kNormalizations,    //
      &kResizing,          //
      &kSampling,          //
      &kRecurrent,         //
      &kSignal,            //
      &kRandom,            //
      &kLosses,            //
      &kSelection,         //
      &kStrings,           //
      &kControlFlow,       //
      &kSequences,         //
      &kQuantization,      //
      &kBlockWeights,      //
      &kAttention,         //
      &kStateLayers,       //
      &kSimplifiedNorm,    //
      &kFusedAttention,    //
      &kFusedLayers,       //
      &kFusedNorms,        //
      &kLanguageLayers,    //
      &kExperts,           //
      &kQuantizedLayers,   //
      &kPreviewAttention,  //
      &kOptimizers,        //
      &kRetired,           //
      &kAdopted,           //
  };
  static const std::vector<const Family*> kWithExtras = [] {
    std::vector<const Family*> all(std::begin(kAll), std::end(kAll));
    for (const Family* family : extra_families()) all.push_back(family);
    return all;
  }();
  return kWithExtras;
}

const Operator* Family::find(std::string_view name) const {
  const auto found = std::ranges::find(operators, name, &Operator::name);
  return found == operators.end() ? nullptr : &*found;
}

const Operator* find_operator(std::string_view domain, std::string_view name) {
  for (const Family* family : families()) {
    if (family->domain != domain) continue;
    if (const Operator* row = family->find(name)) return row;
  }
  return nullptr;
}

}  // namespace sanderling::onnx
