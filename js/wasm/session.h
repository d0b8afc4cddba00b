// What the calls for inference and for training share.
#pragma once

#include "base/web/value.h"
#include "session/core.h"

namespace sanderling::js {

SessionOptions options_of(const Value& request);
/// Bytes that JavaScript holds. A range is in the heap only for as long as its Bytes live.
std::shared_ptr<const Source> source_of(Value source);
/// Through the object's `openExternal`.
FileOpener opener_of(Value file);
/// Hands the session to JavaScript. `eval` describes a training session's eval step.
Value report_loaded(std::unique_ptr<SessionCore> session, Value eval = {});

using Run = Task<std::vector<AnyValue>> (*)(SessionCore&, const Feeds&, const RunOptions&,
                                            const Checkpoint*, const Landing*);
Task<Value> serve_run(const Value& request, Run run);

}  // namespace sanderling::js
