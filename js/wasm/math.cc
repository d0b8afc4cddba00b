// Every engine has these, and the C library's own would add 8 KB to a download. No SIMD loop
// calls them. `pow` stays the library's, as whole powers must be exact.
#define SANDERLING_FROM_MATH(name)                                                           \
  [[clang::import_module("Math"), clang::import_name(#name)]] double engines_##name(double); \
  extern "C" double name(double x) { return engines_##name(x); }

SANDERLING_FROM_MATH(sin)
SANDERLING_FROM_MATH(cos)
SANDERLING_FROM_MATH(tan)
SANDERLING_FROM_MATH(asin)
SANDERLING_FROM_MATH(acos)
SANDERLING_FROM_MATH(atan)
SANDERLING_FROM_MATH(exp)
SANDERLING_FROM_MATH(expm1)
SANDERLING_FROM_MATH(log10)
SANDERLING_FROM_MATH(log1p)
