// What a session does when its device fails it: it opens a lost device again, or moves to the next
// provider in its list, and repeats the work.
#pragma once

#include "session/core.h"

namespace sanderling {

/// Starts the session on the first provider that will, from this place in its list on. Throws
/// ProviderUnavailable if there is none, and then nothing has changed.
using Move = std::function<Task<>(size_t first_place)>;

/// Whether another device might not have failed. A session that trains has its state on this one.
bool may_survive(const SessionCore& session, const Error& failure);

/// For after such a failure, while no other call is going. `attempt` does the work again with
/// `inputs`, which are first brought to the host. It is empty if the work cannot be repeated.
///
/// Throws unless the work was done. The session then stays on its provider, since no other did
/// better, and on a new device if the old one was lost.
Task<> survive(SessionCore& session, Error failure, const Move& move, Feeds& inputs,
               const std::function<Task<>()>& attempt);

/// Brings those to the host that are on another device than this one, which may be null.
Task<> fetch_foreign(Feeds& inputs, const DeviceMemory* own);

}  // namespace sanderling
