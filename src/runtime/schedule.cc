#include "runtime/schedule.h"

#include <algorithm>
#include <ranges>

#include "passes/rewrite.h"

namespace sanderling {
namespace {

bool is_plain(const Layout& layout) { return layout.is_dense() && layout.offset == 0; }

class Scheduler {
 public:
  Scheduler(Graph& graph, const Placer& placer)
      : graph_(graph),
        placer_(placer),
        placements_(placer.place_all(graph)),
        uses_(graph),
        located_(graph.node_count()) {}

  Schedule run() && {
    const std::vector<const Node*> nodes = graph_.live_nodes();
    for (const Value output : graph_.outputs) {
      if (is_cache(output) && located_[output.node->id].empty()) reserve_cache(*output.node);
      reserve_if_fixed_cache(output);
    }
    for (const Node* node : std::views::reverse(nodes)) {
      if (is_joined_in_place(*node)) reserve_parts(*node);
    }
    for (const Node* node : nodes) add(*node);
    for (const Value output : graph_.outputs) add_output(output);
    drop_unread_steps();
    split_into_parts();
    return std::move(schedule_);
  }

 private:
  struct PlacedStep {
    Step step;
    Placement placement;
    int level = 0;
  };

  const Operand& location(Value value) const { return located_[value.node->id][value.index]; }

  const Operand& location_for(const Placement& reader, Value value) const {
    return location(reader.provider->takes_graphs() ? without_views(value) : value);
  }

  bool is_joined_in_place(const Node& node) const {
    return node.as<op::Concat>() && !placements_.at(&node).provider->takes_graphs();
  }

  Operand new_storage(const TensorType& type, Provider* writer, const Node* leaf = nullptr) {
    schedule_.storages.push_back({type, writer, leaf});
    return {type.dtype, Layout::dense(type.shape), nullptr,
            static_cast<int>(schedule_.storages.size()) - 1};
  }

  std::vector<Operand> parts_of(const Node& concat) const {
    const int axis = concat.as<op::Concat>()->axis;
    std::vector<Operand> parts;
    Dim start = 0;
    for (const Value operand : concat.operands) {
      Operand& part = parts.emplace_back(location(concat.result()));
      part.layout = *viewed(part.layout, op::Slice{axis, start, operand.dim(axis), 1});
      start = start + operand.dim(axis);
    }
    return parts;
  }

  /// Whether an output appends to an input that nothing else reads. A position is at least one
  /// whole vector, or else making it dense would take a copy for every few elements.
  bool is_cache(Value output) const {
    const auto* concat = output.as<op::Concat>();
    if (!is_joined_in_place(*output.node) || output.dtype() == DType::String) return false;
    const Value past = output.node->operands[0];
    return past.as<op::Input>() && uses_.of(past) == 1 && !past.dim(concat->axis).is_constant() &&
           known_multiple(position_bytes(output, concat->axis), 16);
  }

  static Dim position_bytes(Value value, int axis) {
    const Dim elements = product(std::span(value.shape()).subspan(axis + 1));
    return elements * static_cast<int64_t>(size_of(value.dtype()));
  }

  /// Gives the past and the present storages whose length along the axis each run may choose.
  void reserve_cache(const Node& concat) {
    const int axis = concat.as<op::Concat>()->axis;
    const Value past = concat.operands[0];
    const Value present = concat.result();
    std::vector<CacheGroup>& groups = schedule_.cache_groups;
    auto group = std::ranges::find_if(groups, [&](const CacheGroup& known) {
      return known.past_length == past.dim(axis) && known.length == present.dim(axis);
    });
    if (group == groups.end()) {
      group = groups.emplace(group, graph_.symbols, past.dim(axis), present.dim(axis));
    }
    const auto reserve = [&](Value value, Dim capacity, Provider* writer) {
      TensorType type = value.type();
      type.shape[axis] = capacity;
      Operand operand = new_storage(type, writer, writer ? nullptr : value.node);
      operand.layout.shape = value.shape();
      located_[value.node->id] = {operand};
      return operand.storage;
    };
    Provider* writer = placements_.at(&concat).provider;
    group->caches.push_back(
        {past.as<op::Input>()->index, reserve(past, group->past_capacity, nullptr),
         reserve(present, group->capacity, writer), writer,
         product(std::span(present.shape()).first(axis)), position_bytes(present, axis)});
    past_copies_[{&concat, 0}] = group->copies;
  }

  void reserve_if_fixed_cache(Value output) {
    while (output.as<op::Reshape>()) output = output.node->operands[0];
    const Node& node = *output.node;
    const std::optional<KeptInput> kept = kept_input(node, uses_);
    if (!kept || !located_[node.id].empty()) return;
    Provider* writer = placements_.at(&node).provider;
    if (writer->takes_graphs()) return;
    located_[node.id] = {new_storage(output.type(), writer)};
    const Dim copies = graph_.symbols.add_length("copies", 1);
    schedule_.fixed_caches.push_back({kept->input, location(output).storage, writer, copies});
    for (const size_t operand : kept->operands) past_copies_[{&node, operand}] = copies;
  }

  /// Lets what only a Concat reads be computed in its place there. As nothing else can see a part
  /// before the Concat is whole, no step reads the storage that it writes.
  void reserve_parts(const Node& concat) {
    Provider* provider = placements_.at(&concat).provider;
    std::vector<Operand>& whole = located_[concat.id];
    if (whole.empty()) whole = {new_storage(concat.results[0], provider)};
    const std::vector<Operand> parts = parts_of(concat);
    for (size_t i = 0; i < parts.size(); ++i) reserve_part(concat.operands[i], parts[i], provider);
  }

  void reserve_part(Value value, Operand place, Provider* provider) {
    const Node& source = *value.node;
    if (source.results.size() != 1 || uses_.of(value) != 1) return;
    if (const std::optional<Layout> below = before_view(source, place.layout)) {
      place.layout = *below;
      return reserve_part(source.operands[0], place, provider);
    }
    const auto placement = placements_.find(&source);
    if (placement == placements_.end() || placement->second.provider != provider) return;
    if (source.as<op::Map>() || source.as<op::Concat>() || provider->writes(source, place.layout)) {
      located_[source.id] = {place};
    }
  }

  /// Where the operand of a Permute or a Reshape has to lie, for its result to lie in `layout`.
  static std::optional<Layout> before_view(const Node& view, const Layout& layout) {
    if (const auto* permute = view.as<op::Permute>()) {
      return viewed(layout, op::Permute{inverse(permute->order)});
    }
    if (!view.as<op::Reshape>()) return std::nullopt;
    const std::optional<Layout> below = reshaped(layout, view.operands[0].shape());
    return below && viewed(*below, view.op) ? below : std::nullopt;
  }

  void add(const Node& node) {
    std::vector<Operand>& results = located_[node.id];
    const TensorType& type = node.results[0];
    if (const Constant* constant = node.result().constant()) {
      results = {{type.dtype, Layout::dense(type.shape), constant}};
    } else if (is_leaf(node.op)) {
      if (results.empty()) results = {new_storage(type, nullptr, &node)};
    } else if (is_view(node.op)) {
      Operand view = location(node.operands[0]);
      if (!viewed(view.layout, node.op)) view = dense_copy(node.operands[0], node);
      view.layout = *viewed(view.layout, node.op);
      results = {view};
    } else if (is_joined_in_place(node)) {
      add_concat(node);
    } else {
      add_kernel(node);
    }
  }

  void add_concat(const Node& node) {
    const std::vector<Operand> parts = parts_of(node);
    for (size_t i = 0; i < parts.size(); ++i) {
      if (location(node.operands[i]).storage == parts[i].storage) continue;
      add_copy(node.operands[i], parts[i], node, placements_.at(&node));
      const auto copies = past_copies_.find({&node, i});
      if (copies == past_copies_.end()) continue;
      // A past that is in place already makes this step empty.
      Step& step = steps_.back().step;
      const int axis = node.as<op::Concat>()->axis;
      const Dim length = copies->second * node.operands[i].dim(axis);
      step.operands[0].layout.shape[axis] = step.results[0].layout.shape[axis] = length;
    }
  }

  void add_kernel(const Node& node) {
    const Placement& placement = placements_.at(&node);
    Step step{&node};
    for (int i = 0; i < std::ssize(node.operands); ++i) {
      const Operand& operand = location_for(placement, node.operands[i]);
      const bool readable = node.as<op::Map>() || i >= node.own_operands ||
                            is_plain(operand.layout) ||
                            placement.provider->reads(node, i, operand.layout);
      step.operands.push_back(readable ? operand : dense_copy(node.operands[i], node, &placement));
    }
    if (const auto copies = past_copies_.find({&node, 0}); copies != past_copies_.end()) {
      step.operands[0].layout.shape[0] = copies->second * node.operands[0].dim(0);
    }
    std::vector<Operand>& results = located_[node.id];
    for (size_t i = results.size(); i < node.results.size(); ++i) {
      results.push_back(new_storage(node.results[i], placement.provider));
    }
    step.results = results;
    steps_.push_back({std::move(step), placement});
  }

  void add_copy(Value value, const Operand& to, const Node& cause, const Placement& placement) {
    const Node& node = schedule_.copies.emplace_back(copy_node(value, cause.origins));
    steps_.push_back({{&node, {location_for(placement, value)}, {to}}, placement});
  }

  /// Made by `reader`'s provider if that is known, and otherwise where the value is.
  Operand dense_copy(Value value, const Node& cause, const Placement* reader = nullptr) {
    const auto writer = placements_.find(view_of(value).base.node);
    Placement placement = reader ? *reader : placer_.place_alone(copy_node(value, cause.origins));
    if (!reader && writer != placements_.end() && !writer->second.reason.empty()) {
      placement = writer->second;
    }
    const auto [copy, is_new] = copies_.try_emplace({value.node, value.index, placement.provider});
    if (is_new) {
      copy->second = new_storage(value.type(), placement.provider);
      add_copy(value, copy->second, cause, placement);
    }
    return copy->second;
  }

  void add_output(Value value) {
    const Operand& operand = location(value);
    const Value base = view_of(value).base;
    Value view = value;
    while (view != base && (view.as<op::Reshape>() || view.as<op::Permute>())) {
      view = view.node->operands[0];
    }
    // A graph provider's tensors know their shapes.
    const Provider* writer =
        operand.constant ? nullptr : schedule_.storages[operand.storage].writer;
    const bool can_reshape = value == base || !writer || !writer->takes_graphs();
    const bool is_whole = is_plain(operand.layout) && view.size() == base.size() && can_reshape;
    const bool as_it_is = is_whole || past_copies_.contains({value.node, 0});
    schedule_.outputs.push_back(as_it_is ? operand : dense_copy(value, *value.node));
  }

  /// Such as the copy that a view needed, if only a graph provider reads that view.
  void drop_unread_steps() {
    std::vector<bool> is_read(schedule_.storages.size());
    const auto mark = [&](const std::vector<Operand>& operands) {
      for (const Operand& operand : operands) {
        if (!operand.constant) is_read[operand.storage] = true;
      }
    };
    const auto is_unread = [&](const PlacedStep& placed) {
      return std::ranges::none_of(placed.step.results, [&](const Operand& result) -> bool {
        return is_read[result.storage];
      });
    };
    mark(schedule_.outputs);
    for (const PlacedStep& placed : std::views::reverse(steps_)) {
      if (!is_unread(placed)) mark(placed.step.operands);
    }
    std::erase_if(steps_, is_unread);
  }

  /// Even levels are the CPU's and odd ones the device's. A step takes the first that it can.
  void assign_levels() {
    std::vector<int> complete_at(schedule_.storages.size());
    for (auto& [step, placement, level] : steps_) {
      for (const Operand& operand : step.operands) {
        if (!operand.constant) level = std::max(level, complete_at[operand.storage]);
      }
      if (level % 2 != (placement.provider->memory() != nullptr)) ++level;
      for (const Operand& result : step.results) {
        complete_at[result.storage] = std::max(complete_at[result.storage], level);
      }
    }
    std::ranges::stable_sort(steps_, {}, &PlacedStep::level);
  }

  /// A GPU runs neighbouring Maps in one dispatch, so a small one moves up to the last if it can.
  void gather_small_maps() {
    constexpr int64_t kSmall = 1 << 16, kFarthest = 8;
    const auto is_map = [](const PlacedStep& placed) { return placed.step.node->as<op::Map>(); };
    for (auto map = steps_.begin(); map != steps_.end(); ++map) {
      if (!is_map(*map) || !map->placement.provider->memory() ||
          product(map->step.results[0].layout.shape).value() > kSmall) {
        continue;
      }
      const auto is_read = [&](const Operand& result) {
        return std::ranges::count(map->step.operands, result.storage, &Operand::storage) > 0;
      };
      for (auto at = map; at != steps_.begin() && map - at < kFarthest; --at) {
        const PlacedStep& before = at[-1];
        if (before.level != map->level || std::ranges::any_of(before.step.results, is_read)) break;
        if (!is_map(before)) continue;
        std::rotate(at, map, map + 1);
        break;
      }
    }
  }

  void split_into_parts() {
    assign_levels();
    gather_small_maps();
    std::vector<int> parts_using(schedule_.storages.size());
    std::map<int, int> local_numbers;
    int level = -1;
    for (PlacedStep& placed : steps_) {
      if (std::exchange(level, placed.level) != placed.level) {
        schedule_.parts.push_back({placed.placement.provider, {&graph_}});
        local_numbers.clear();
      }
      Schedule::Part& part = schedule_.parts.back();
      const int index = static_cast<int>(part.region.steps.size());
      const auto renumber = [&](Operand& operand) {
        if (operand.constant) return;
        const auto [local, is_new] =
            local_numbers.try_emplace(operand.storage, part.storages.size());
        if (is_new) {
          part.storages.push_back(operand.storage);
          part.region.storages.push_back({schedule_.storages[operand.storage].type, false, index});
          ++parts_using[operand.storage];
        }
        operand.storage = local->second;
        part.region.storages[operand.storage].last_step = index;
      };
      std::ranges::for_each(placed.step.operands, renumber);
      std::ranges::for_each(placed.step.results, renumber);
      part.region.steps.push_back(std::move(placed.step));
      part.placements.push_back(std::move(placed.placement));
    }
    for (const Operand& output : schedule_.outputs) {
      if (!output.constant) ++parts_using[output.storage];
    }
    for (Schedule::Part& part : schedule_.parts) {
      for (size_t i = 0; i < part.storages.size(); ++i) {
        const int storage = part.storages[i];
        part.region.storages[i].external =
            schedule_.storages[storage].leaf || parts_using[storage] > 1;
      }
    }
  }

  Graph& graph_;
  const Placer& placer_;
  const std::map<const Node*, Placement> placements_;
  const Uses uses_;
  std::vector<std::vector<Operand>> located_;  // by node id and result
  std::map<std::tuple<const Node*, int, const Provider*>, Operand> copies_;
  /// For each operand that is a cache's past, the symbol that is 1 if it has to be copied.
  std::map<std::pair<const Node*, size_t>, Dim> past_copies_;
  std::vector<PlacedStep> steps_;
  Schedule schedule_;
};

}  // namespace

Schedule make_schedule(Graph& graph, const Placer& placer) {
  return Scheduler(graph, placer).run();
}

}  // namespace sanderling
