#include <cmath>

#include "support/harness.h"

namespace sanderling::test {
namespace {

SUITE_IN_EVERY_SETTING(LinearAttention);

struct Case {
  int64_t batch, tokens, key_heads, heads, depth, columns;
  int64_t decays = 1;  // of a head
  bool corrects = true;

  /// The keys are short, so that the delta rule forgets its rounding errors.
  Args args(DType type, DType state = F32) const {
    const double most = 1 / std::sqrt(static_cast<double>(depth));
    const Index keys = {batch, tokens, key_heads, depth};
    Args all = {Arg(type, keys), Arg(type, keys).between(-most, most).finite(),
                Arg(type, {batch, tokens, heads, columns}),
                Arg(state, {batch, heads, depth, columns})};
    if (decays > 0)
      all.push_back(Arg(type, {batch, tokens, heads, decays}).between(-1, 0).finite());
    if (corrects) all.push_back(Arg(type, {batch, tokens, heads}).between(0, 1).finite());
    return all;
  }

  Build build() const {
    const op::LinearAttention layer{0.3, decays > 0, corrects};
    return [layer](const Values& in) { return in[0].graph().add_all(layer, in); };
  }
};

TEST_P(LinearAttention, Shapes) {
  const std::vector<Case> cases = {{1, 1, 1, 1, 1, 1},
                                   {2, 37, 2, 4, 10, 7},
                                   {1, 0, 1, 2, 8, 8},
                                   {1, 19, 1, 1, 128, 70},
                                   {1, 3, 1, 1, 500, 8, 500}};
  for (const Case& c : cases) check(c.args(F32), c.build());
}

TEST_P(LinearAttention, Rules) {
  for (const Case& c : {Case{2, 20, 2, 2, 18, 12, 0, false}, Case{2, 20, 2, 2, 18, 12, 18, false},
                        Case{2, 20, 2, 2, 18, 12, 0, true}}) {
    check(c.args(F32), c.build());
  }
}

TEST_P(LinearAttention, HalvesKeepTheStateInFloat32) {
  const Case c = {1, 50, 2, 2, 16, 16};
  for (const DType state : {F16, F32}) check(c.args(F16, state), c.build());
}

TEST_P(LinearAttention, PromptThenDecoding) {
  std::vector<Args> runs;
  for (const int64_t tokens : {21, 1, 1, 70}) {
    runs.push_back(Case{1, tokens, 2, 4, 16, 8}.args(F32));
    for (const int operand : {0, 1, 2, 4, 5})
      runs.back()[operand] = runs.back()[operand].dynamic({1});
  }
  check_runs(runs, Case{1, 1, 2, 4, 16, 8}.build());
}

}  // namespace
}  // namespace sanderling::test
