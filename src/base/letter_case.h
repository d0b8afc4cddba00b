// Unicode's simple case mappings, whatever the locale. Each platform has its own tables.
#pragma once

namespace sanderling {

char32_t to_lower(char32_t letter);
char32_t to_upper(char32_t letter);

}  // namespace sanderling
