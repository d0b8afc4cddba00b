#include <algorithm>

#include "base/native/platform.h"
#include "sanderling/adapter.h"

namespace sanderling {

AdapterFile AdapterFile::read(const std::filesystem::path& path) {
  const std::shared_ptr<const Source> source = open_file(path);
  // One byte past the limit is enough to refuse it.
  const Bytes bytes = source->read(0, std::min<uint64_t>(source->size(), 1U << 31)).get();
  return parse(bytes.span, shown(path));
}

void AdapterFile::save(const std::filesystem::path& path) const { replace_file(path, serialize()); }

LoraAdapter::LoraAdapter(const std::filesystem::path& path)
    : file_(std::make_shared<AdapterFile>(AdapterFile::read(path))) {}

}  // namespace sanderling
