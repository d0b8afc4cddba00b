#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/task.h"

namespace sanderling {

/// Read-only bytes that stay valid while `owner` lives. They may have any alignment.
struct Bytes {
  std::span<const std::byte> span;
  std::shared_ptr<const void> owner;
};

/// Bytes that can be read again at any time, so that nobody has to keep a copy.
class Source {
 public:
  virtual ~Source() = default;
  virtual uint64_t size() const = 0;
  /// The range must lie inside the source.
  virtual Task<Bytes> read(uint64_t offset, size_t count) const = 0;
};

std::shared_ptr<const Source> source_of(Bytes bytes);

/// Opens a file by the name that a model has for it.
using FileOpener = std::function<Task<std::shared_ptr<const Source>>(const std::string& name)>;

}  // namespace sanderling
