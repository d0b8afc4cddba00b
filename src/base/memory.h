// What allocation needs from the platform. native/ and web/ each have an implementation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace sanderling {

/// Counts bytes against the limit of the session that this thread is working for, until the result
/// is released. Throws OutOfMemory if they would pass it.
std::shared_ptr<void> charge_host_memory(size_t bytes);

/// Zero where there are none.
int64_t huge_page_bytes();
void use_huge_pages(std::byte* start, size_t bytes);

}  // namespace sanderling
