#include "session/choice.h"

#include <algorithm>

namespace sanderling {
namespace {

/// CUDA is not among them, as nobody has asked for its driver to be started.
constexpr DeviceKind kDefaultOrder[] = {DeviceKind::WebGpu, DeviceKind::WebNN, DeviceKind::Cpu};

std::vector<std::string> default_names(std::span<const Offer> offers) {
  std::vector<std::string> names;
  for (const DeviceKind kind : kDefaultOrder) {
    if (std::ranges::count(offers, kind, &Offer::kind)) names.emplace_back(name_of(kind));
  }
  return names;
}

const Offer* offer_named(std::span<const Offer> offers, const std::string& name) {
  for (const Offer& offer : offers) {
    if (name == name_of(offer.kind) || (!name.empty() && name == offer.alias)) return &offer;
  }
  return nullptr;
}

std::string names_of(std::span<const Offer> offers) {
  std::string list;
  for (const Offer& offer : offers)
    list += text("{}{}", list.empty() ? "" : ", ", name_of(offer.kind));
  return list;
}

// A trip to the GPU takes as long as the CPU needs for a small model. Weights are a measure of the
// work, but for those in tables, and on images each is used thousands of times.
bool gains_from_a_gpu(const Demand& demand) {
  const ModelInfo& model = demand.model;
  constexpr uint64_t kLeastWeightBytes = 8 << 20, kLeastWeightBytesOnImages = 256 << 10;
  constexpr int64_t kLeastImageSide = 96;
  const bool takes_images = std::ranges::any_of(model.inputs, [](const ValueInfo& input) {
    const auto is_long = [](const Axis& axis) {
      return !axis.size || *axis.size >= kLeastImageSide;
    };
    return input.shape && input.shape->size() >= 4 && std::ranges::any_of(*input.shape, is_long);
  });
  return model.weight_bytes >=
         demand.table_bytes + (takes_images ? kLeastWeightBytesOnImages : kLeastWeightBytes);
}

bool has_fixed_shapes(const ModelInfo& model) {
  return std::ranges::all_of(model.inputs, [](const ValueInfo& input) {
    const auto is_fixed = [](const Axis& axis) { return axis.size.has_value(); };
    return input.shape && std::ranges::all_of(*input.shape, is_fixed);
  });
}

/// Why a provider is not worth trying, or else an empty text. It looks for a device last, since
/// that starts a driver.
Task<std::string> objection_to(const Offer& offer, const Demand& demand, bool is_named,
                               Devices& devices) {
  if (offer.kind == DeviceKind::WebNN && demand.trains) co_return "WebNN does not train";
  // A session that names the CPU may start there even so, but never ends up there unasked.
  if (demand.moves_from && offer.kind == DeviceKind::Cpu && !demand.cpu_fallback) {
    co_return "session.disable_cpu_ep_fallback is set";
  }
  // Sessions on one context take turns, which a run that is under way cannot join.
  if (demand.moves_from && offer.kind == DeviceKind::WebNN) co_return "no session moves to WebNN";
  if (is_named || !offer.absence.empty()) co_return offer.absence;
  if (offer.kind == DeviceKind::Cpu) {
    co_return demand.cpu_fallback ? "" : "session.disable_cpu_ep_fallback is set";
  }
  // Speed is beside the point for one who has ruled out the CPU, or wants tensors on their device.
  if (!demand.cpu_fallback || offer.is_callers) co_return "";
  if (!gains_from_a_gpu(demand)) co_return "the model is too small to gain from it";
  if (offer.kind == DeviceKind::WebNN && !has_fixed_shapes(demand.model)) {
    co_return "each new shape would cost a new graph";
  }
  const DeviceInfo device = co_await devices.find(offer.kind);
  co_return device.software ? text("{} is a software adapter", device.name) : "";
}

/// Gives no objection, once the device is open.
Task<std::string> open(const Offer& offer, std::optional<size_t> entry, Devices& devices) {
  if (offer.kind != DeviceKind::Cpu) co_await devices.open(offer.kind, entry);
  co_return "";
}

/// A step's objection, or what it failed with. It must stay out of its caller's loop: in a loop,
/// Clang for WebAssembly lets what a `co_await` throws past its catch.
[[gnu::noinline]] Task<std::string> reason_from(Task<std::string> step) {
  std::string reason;
  try {
    reason = co_await step;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::InvalidArgument) throw;
    reason = *error.what() ? error.what() : name_of(error.code());
  }
  co_return reason;
}

std::string explained(const PassedOver& provider) {
  return text("provider '{}' cannot start: {}", provider.name, provider.reason);
}

}  // namespace

Task<std::vector<PassedOver>> choose_provider(Demand demand, std::span<const std::string> names,
                                              Devices& devices, const Log& log) {
  const std::vector<Offer> offers = devices.offers();
  const std::vector<std::string> defaults = default_names(offers);
  const bool is_named = !names.empty();
  if (!is_named) names = defaults;

  std::vector<PassedOver> passed_over;
  // Those that the caller named, or that suited and then failed, are worth a warning.
  std::vector<std::string> warnings;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i < demand.moves_from) {
      passed_over.push_back({names[i], "the session has moved on from it"});
      continue;
    }
    const Offer* offer = offer_named(offers, names[i]);
    std::string reason = "the providers in this build are " + names_of(offers);
    if (offer) reason = co_await reason_from(objection_to(*offer, demand, is_named, devices));
    const bool is_tried = offer && reason.empty();
    if (is_tried) {
      const auto entry = is_named ? std::optional(i) : std::nullopt;
      reason = co_await reason_from(open(*offer, entry, devices));
    }
    if (reason.empty()) {
      for (const std::string& warning : warnings) {
        log.write(LogLevel::Warning, text("{}; using '{}'", warning, names[i]));
      }
      co_return passed_over;
    }
    passed_over.push_back({names[i], reason});
    if (is_named || is_tried) warnings.push_back(explained(passed_over.back()));
  }
  std::string list;
  for (const PassedOver& provider : passed_over) list += "\n  " + explained(provider);
  fail(ErrorCode::ProviderUnavailable, "no provider is left:{}", list);
}

}  // namespace sanderling
