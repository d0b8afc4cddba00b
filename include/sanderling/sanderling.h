#pragma once

#include "sanderling/session.h"  // IWYU pragma: export
