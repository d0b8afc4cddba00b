// What a session says of its model.
#include <algorithm>
#include <ranges>

#include "ort/session.h"
#include "ort/tables.h"

struct OrtModelMetadata {
  std::string producer, graph_name, graph_description, domain, description;
  int64_t version;
  sanderling::ort::Settings entries;
};

namespace sanderling::ort {
namespace {

using List = std::vector<ValueInfo> ModelInfo::*;

template <List list>
const ValueInfo& declared(const OrtSession& session, size_t index) {
  const std::vector<ValueInfo>& values = session->native.model().*list;
  if (index >= values.size())
    fail(ORT_FAIL, "there are {}, and no number {}", values.size(), index);
  return values[index];
}

template <List list>
void add_list(auto& count, auto& name, auto& type) {
  count = Guarded(
      [](const OrtSession& session, size_t& out) { out = (session->native.model().*list).size(); });
  name = Guarded([](const OrtSession& session, size_t index, OrtAllocator& allocator, char*& out) {
    out = copy_of(declared<list>(session, index).name, allocator);
  });
  type = Guarded([](const OrtSession& session, size_t index, OrtTypeInfo*& out) {
    out = new OrtTypeInfo(type_of(declared<list>(session, index)));
  });
}

template <std::string OrtModelMetadata::* field>
auto text_getter() {
  return Guarded([](const OrtModelMetadata& metadata, OrtAllocator& allocator, char*& out) {
    out = copy_of(metadata.*field, allocator);
  });
}

void add_metadata(OrtApi& api) {
  using Metadata = OrtModelMetadata;
  api.SessionGetModelMetadata = Guarded([](const OrtSession& session, Metadata*& out) {
    const ModelInfo& model = session->native.model();
    out = new Metadata{model.producer,    model.graph_name, model.graph_description, model.domain,
                       model.description, model.version,    model.metadata};
  });
  api.ReleaseModelMetadata = kDelete;
  api.ModelMetadataGetProducerName = text_getter<&Metadata::producer>();
  api.ModelMetadataGetGraphName = text_getter<&Metadata::graph_name>();
  api.ModelMetadataGetGraphDescription = text_getter<&Metadata::graph_description>();
  api.ModelMetadataGetDomain = text_getter<&Metadata::domain>();
  api.ModelMetadataGetDescription = text_getter<&Metadata::description>();
  api.ModelMetadataGetVersion =
      Guarded([](const Metadata& metadata, int64_t& out) { out = metadata.version; });
  api.ModelMetadataLookupCustomMetadataMap =
      Guarded([](const Metadata& metadata, OrtAllocator& allocator, Text key, char*& out) {
        const auto found = metadata.entries.find(key);
        out = found == metadata.entries.end() ? nullptr : copy_of(found->second, allocator);
      });
  api.ModelMetadataGetCustomMetadataMapKeys =
      Guarded([](const Metadata& metadata, OrtAllocator& allocator, char**& out, int64_t& count) {
        const auto keys = std::views::keys(metadata.entries);
        out = copy_of(std::vector(keys.begin(), keys.end()), allocator);
        count = std::ssize(metadata.entries);
      });
}

}  // namespace

void add_model_information(OrtApi& api) {
  add_list<&ModelInfo::inputs>(api.SessionGetInputCount, api.SessionGetInputName,
                               api.SessionGetInputTypeInfo);
  add_list<&ModelInfo::outputs>(api.SessionGetOutputCount, api.SessionGetOutputName,
                                api.SessionGetOutputTypeInfo);
  add_list<&ModelInfo::overridable_inputs>(api.SessionGetOverridableInitializerCount,
                                           api.SessionGetOverridableInitializerName,
                                           api.SessionGetOverridableInitializerTypeInfo);
  add_metadata(api);
  api.SessionGetMemoryInfoForInputs = api.SessionGetMemoryInfoForOutputs =
      Guarded([](const OrtSession& session, const OrtMemoryInfo** out, size_t count) {
        std::ranges::fill(given(out, count), &memory_info_of(session->native.device().device));
      });
}

}  // namespace sanderling::ort
