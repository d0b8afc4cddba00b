// How threads share the rows of a tensor: the elements that differ only along some axes. A team of
// threads folds each row, and a thread reads a quad in each turn of its loop.
#pragma once

#include "gpu/code.h"

namespace sanderling::gpu {

struct Teams {
  /// In a group, which has as many whole teams as fit.
  static constexpr int kThreads = 256;

  /// `busy_threads` is about as many as it takes to keep the GPU's memory busy.
  Teams(const Layout& layout, const std::vector<int>& axes, int64_t busy_threads);

  Coordinates coordinates() const {
    return across ? Coordinates{reduced, kept} : Coordinates{kept, reduced};
  }
  /// The rows of a job.
  int width() const { return across ? 4 : 1; }
  Dim groups_per_part() const { return ceil_div(jobs, kThreads / size); }
  /// Such as "rows by 32 split".
  std::string name() const;
  /// Sets a value for each of these members.
  void describe_to(Code& code) const;

  std::vector<int> reduced, kept;
  /// Whether a quad holds an element of four rows, rather than four elements of a row.
  bool across;
  Dim length;
  /// A job is a row, or four of them if `across`. Its `turns` go to `parts` teams of `size`
  /// threads.
  Dim jobs, turns, parts = 1;
  int size = 1;
  bool split = false;

 private:
  bool should_grow(int64_t busy_threads) const;
};

}  // namespace sanderling::gpu
