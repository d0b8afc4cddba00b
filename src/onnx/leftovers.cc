#include "onnx/leftovers.h"

#include <algorithm>

#include "onnx/usage.h"

namespace sanderling::onnx {
namespace {

bool is_harmless(const Site::Binding& attribute, const Site& site) {
  // Tools keep their own notes under an underscore, and the oldest files say what may be reused.
  if (attribute.name.starts_with('_') || attribute.name == "consumed_inputs") return true;
  const std::string_view harmless = usage_of(site.origin.op_type).harmless;
  const Attribute& value = *attribute.value;
  return has_word(harmless, attribute.name) ||
         (value.kind == Attribute::Kind::Int &&
          has_word(harmless, text("{}={}", attribute.name, value.ints[0])));
}

const Site::Binding* first_unread(const Site& site) {
  const auto found = std::ranges::find_if(site.attributes, [&](const Site::Binding& attribute) {
    return !attribute.is_read && !is_harmless(attribute, site);
  });
  return site.node && found != site.attributes.end() ? &*found : nullptr;
}

}  // namespace

void refuse_unknown(const Site& site, int most_inputs) {
  if (!site.node) return;
  const std::string_view read = site.attributes.empty() ? "" : usage_of(site.origin.op_type).read;
  for (const Site::Binding& attribute : site.attributes) {
    if (has_word(read, attribute.name) || is_harmless(attribute, site)) continue;
    fail(ErrorCode::Unsupported, "the attribute '{}' is not supported", attribute.name);
  }
  const std::vector<std::string>& inputs = site.node->inputs;
  for (size_t i = most_inputs; i < inputs.size(); ++i) {
    if (inputs[i].empty()) continue;
    fail(ErrorCode::Unsupported, "input {} ('{}') is not supported: it takes at most {} inputs", i,
         inputs[i], most_inputs);
  }
}

bool has_unread_attributes(const Site& site) { return first_unread(site) != nullptr; }

void refuse_unread_attributes(const Site& site) {
  if (const Site::Binding* attribute = first_unread(site)) {
    fail(ErrorCode::Unsupported,
         "the attribute '{}' is not supported in opset {} with the node's other settings",
         attribute->name, site.opset);
  }
}

void refuse_unread_inputs(const Site& site, const std::function<bool(int index)>& is_read) {
  for (int i = 0; site.node && i < std::ssize(site.node->inputs); ++i) {
    if (is_read(i) || has_word(usage_of(site.origin.op_type).harmless, text("{}", i))) continue;
    fail(ErrorCode::Unsupported,
         "input {} ('{}') is not supported in opset {} with the node's other settings", i,
         site.node->inputs[i], site.opset);
  }
}

}  // namespace sanderling::onnx
