// The calls for sessions on WebNN.
#include "exports.h"
#include "providers/webnn/web/provider.h"
#include "session/core.h"
#include "tensors.h"

namespace sanderling::js {

using Memory = std::shared_ptr<webnn::Memory>;

SANDERLING_EXPORT(openWebNN, const Value& bridge) {
  co_return address_of(std::make_unique<Memory>(std::make_shared<webnn::Memory>(bridge)));
}

SANDERLING_EXPORT(deleteWebNN, const Value& memory) {
  delete &object_at<Memory>(memory);
  co_return Value();
}

SANDERLING_EXPORT(startOnWebNN, const Value& request) {
  auto& session = object_at<SessionCore>(request["session"]);
  session.start(webnn::make_provider(session.context(), request["name"].string(),
                                     object_at<Memory>(request["memory"])));
  co_return Value();
}

SANDERLING_EXPORT(tensorOfSlot, const Value& request) {
  const DType type = dtype_named(request["type"]);
  const std::vector<int64_t> shape = shape_of(request["dims"]);
  const auto buffer =
      object_at<Memory>(request["memory"])->adopt(request["slot"], byte_count(type, shape));
  co_return address_of(std::make_unique<Tensor>(TensorAccess::make(type, shape, buffer)));
}

SANDERLING_EXPORT(slotOfTensor, const Value& address) {
  co_return webnn::slot_of(*TensorAccess::buffer(object_at<Tensor>(address)));
}

}  // namespace sanderling::js
