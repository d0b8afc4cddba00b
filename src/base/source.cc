#include "base/source.h"

namespace sanderling {
namespace {

class MemorySource : public Source {
 public:
  explicit MemorySource(Bytes bytes) : bytes_(std::move(bytes)) {}
  uint64_t size() const override { return bytes_.span.size(); }
  Task<Bytes> read(uint64_t offset, size_t count) const override {
    Bytes range{bytes_.span.subspan(offset, count), bytes_.owner};
    co_return range;
  }

 private:
  Bytes bytes_;
};

}  // namespace

std::shared_ptr<const Source> source_of(Bytes bytes) {
  return std::make_shared<MemorySource>(std::move(bytes));
}

}  // namespace sanderling
