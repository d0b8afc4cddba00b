// What keeps a forked child whole. It has only the thread that forked, and whatever the others were
// changing stays half changed. native/ and web/ each have an implementation.
#pragma once

#include <cstdint>
#include <memory>

#include "sanderling/tensor.h"

namespace sanderling {

/// How many forks lie between the process that loaded the library and this one.
uint32_t fork_count();

/// While it lives, a fork on another thread waits, though never for good.
class ForkDelay {
 public:
  enum Patience {
    Brief,  // for work that a child can do without
    Long,   // for work that must not be left half done
  };

  explicit ForkDelay(Patience patience) : patience_(patience) { begin(patience); }
  ForkDelay(const ForkDelay&) = delete;
  ~ForkDelay() { end(patience_); }

  static void begin(Patience patience);
  static void end(Patience patience);

 private:
  Patience patience_;
};

/// A mutex that a child never finds locked. It is for short work.
template <class Mutex>
class ForkSafe {
 public:
  void lock() {
    ForkDelay::begin(ForkDelay::Long);
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    ForkDelay::end(ForkDelay::Long);
  }

 private:
  Mutex mutex_;
};

/// Whether this kind of device's driver was started before a fork. Nothing of it may be touched
/// then, not even to free it: its threads are gone, and its handles are the parent's.
bool is_inherited(DeviceKind driver);
/// To be called before a driver is started or used. Throws ProviderUnavailable if it is inherited.
void claim_driver(DeviceKind driver);

/// Keeps what a pointer owns from ever being destroyed.
template <class Pointer>
void abandon(Pointer pointer) {
  alignas(Pointer) std::byte grave[sizeof(Pointer)];
  new (grave) Pointer(std::move(pointer));
}

}  // namespace sanderling
