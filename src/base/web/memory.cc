#include "base/memory.h"

namespace sanderling {

// The heap's 4 GiB are the limit.
std::shared_ptr<void> charge_host_memory(size_t) { return nullptr; }

int64_t huge_page_bytes() { return 0; }
void use_huge_pages(std::byte*, size_t) {}

}  // namespace sanderling
