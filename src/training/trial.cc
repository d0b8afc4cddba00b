#include "training/trial.h"

#include "session/signature.h"

namespace sanderling::training {

Task<std::optional<Stage>> trial_trace(const Runner& model, std::span<const Register> state,
                                       Constants& constants) {
  // For the open axes, from the last to the first. A model may take only some lengths.
  std::vector<int64_t> lengths = {1, 224, 32, 2};
  while (!lengths.empty()) {
    const Constant* needed = nullptr;
    try {
      const std::optional<Feeds> inputs = placeholder_inputs(model.info(), lengths.back());
      if (!inputs) break;
      const std::vector<Register> registers = model.registers_for(*inputs, state);
      Tracer tracer(constants, registers, model.info().inputs);
      co_return co_await model.model().trace(tracer, 0);
    } catch (const NeedsConstant& need) {
      needed = need.constant;
    } catch (const NeedsRegister&) {
      break;  // only real inputs can tell what it does
    } catch (const Error& error) {
      if (error.code() == ErrorCode::Unsupported) throw;
      lengths.pop_back();
    }
    if (needed) co_await constants.make_resident(needed);
  }
  co_return std::nullopt;
}

}  // namespace sanderling::training
