#include "onnx/file/notes.h"

#include <tuple>

#include "onnx/file/fields.h"
#include "onnx/file/read.h"
#include "onnx/file/skim.h"
#include "onnx/file/wire.h"

namespace sanderling::onnx {
namespace {

constexpr uint32_t kGraphNotes = 16, kNodeNotes = 9, kValueName = 1, kValueNotes = 4;

using Visit = std::function<void(const Note&)>;

void visit_notes(Message part, uint32_t tag, Note note, const Visit& visit) {
  while (part.next(tag)) {
    std::tie(note.key, note.text) = get_entry(part);
    visit(note);
  }
}

void visit_parts(Message graph, uint32_t tag, uint32_t name_tag, uint32_t notes_tag,
                 const Visit& visit) {
  while (graph.next(tag)) {
    const Message part = graph.get_message();
    if (Message name = part; name.next(name_tag)) {
      visit_notes(part, notes_tag, {get_text(name)}, visit);
    }
  }
}

}  // namespace

Task<> read_notes(const Source& source, Visit visit) {
  const Bytes start = co_await source.read(0, std::min<uint64_t>(source.size(), 8));
  if (is_ort_format(start.span)) co_return;
  const std::string skimmed = co_await skim(source);
  try {
    for (Message model(skimmed); model.next(model_field::Graph);) {
      const Message graph = model.get_message();
      visit_notes(graph, kGraphNotes, {}, visit);
      visit_parts(graph, graph_field::InnerValue, kValueName, kValueNotes, visit);
      visit_parts(graph, graph_field::Node, node_field::Output, kNodeNotes, visit);
    }
  } catch (const protozero::exception&) {
    fail_malformed();
  }
}

}  // namespace sanderling::onnx
