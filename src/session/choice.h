// Which provider a session gets. A front only says what devices it has, and opens the one it is
// told to.
#pragma once

#include <span>

#include "base/log.h"
#include "base/task.h"
#include "sanderling/info.h"

namespace sanderling {

/// What bears on the choice, of a session whose model is loaded.
struct Demand {
  const ModelInfo& model;
  bool cpu_fallback = true;
  bool trains = false;
  /// For a session whose provider has failed: the first place in the list that it may move to.
  std::optional<size_t> moves_from;
  /// As FrontEnd's.
  uint64_t table_bytes = 0;
};

/// A provider that a front knows by name.
struct Offer {
  DeviceKind kind;
  /// What it may be called besides the name of its kind.
  std::string alias;
  /// Why it can never start here, if that is known without looking for a device.
  std::string absence;
  /// The caller has handed over a device of this kind.
  bool is_callers = false;
};

class Devices {
 public:
  virtual ~Devices() = default;

  virtual std::vector<Offer> offers() const = 0;
  /// The name of the device that `open` would take, and whether it is software. Throws if there is
  /// none.
  virtual Task<DeviceInfo> find(DeviceKind kind) = 0;
  /// Opens a device, and keeps it for the session. `entry` is the place in the caller's list that
  /// has its options, if there is a list. The CPU needs no opening.
  virtual Task<> open(DeviceKind kind, std::optional<size_t> entry) = 0;
};

struct PassedOver {
  std::string name, reason;
};

/// Opens the first of `names` that starts or, with no names, the device that suits the model. An
/// InvalidArgument from `devices` ends the search, and any other Error is a reason to go on.
/// Returns an entry for each place before the one that it took.
Task<std::vector<PassedOver>> choose_provider(Demand demand, std::span<const std::string> names,
                                              Devices& devices, const Log& log);

}  // namespace sanderling
