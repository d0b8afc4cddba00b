#include "base/letter_case.h"

#include <cwctype>

namespace sanderling {

// Emscripten's C library knows Unicode in every locale.
char32_t to_lower(char32_t letter) { return std::towlower(static_cast<wint_t>(letter)); }
char32_t to_upper(char32_t letter) { return std::towupper(static_cast<wint_t>(letter)); }

}  // namespace sanderling
