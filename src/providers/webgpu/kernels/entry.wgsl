// The entry point of every shader. Many groups are dispatched as rows, and the last row may have a
// few too many.

// No compiler can tell that it is zero.
var<private> unseen_zero: u32;

// Whether a result is only being rehearsed. See product_tile.wgsl.
var<private> is_rehearsal: bool;

#if finds_range
#include range
#end

@compute @workgroup_size($threads)
fn main(@builtin(workgroup_id) id: vec3u,
#if entry_groups
        @builtin(num_workgroups) grid: vec3u,
#end
#if subgroups
        @builtin(subgroup_invocation_id) lane: u32,
        @builtin(subgroup_size) lanes: u32,
#end
#if matrices
        @builtin(subgroup_id) subgroup: u32,
#end
        @builtin(local_invocation_index) thread: u32) {
  unseen_zero = id.z;
#if entry_groups
  let group = id.y * grid.x + id.x;
  if (group >= $entry_groups) { return; }
#else
  let group = id.x;
#end
  run(group, thread,
#if subgroups
      lane, lanes,
#end
#if matrices
      subgroup,
#end
  );
#if finds_range
  let range = range_in_group(thread);
  if (thread == 0u) { $ranges[group] = range; }
#end
}
