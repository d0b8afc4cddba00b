#pragma once

#include "sanderling/io_binding.h"  // IWYU pragma: export
#include "sanderling/process.h"     // IWYU pragma: export
#include "sanderling/session.h"     // IWYU pragma: export
#include "sanderling/training.h"    // IWYU pragma: export
