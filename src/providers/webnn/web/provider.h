// The WebNN provider. It describes core ops, and js/src/webnn decides on them and builds them.
#pragma once

#include "providers/webnn/web/memory.h"
#include "runtime/provider.h"

namespace sanderling::webnn {

std::unique_ptr<Provider> make_provider(const ProviderContext& context, std::string name,
                                        std::shared_ptr<Memory> memory);

}  // namespace sanderling::webnn
