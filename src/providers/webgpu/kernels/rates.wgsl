// What rates.cc times. A workgroup has enough sums that do not wait for each other to fill a core.
@group(0) @binding(0) var<storage, read> given: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> results: array<vec4f>;
@group(0) @binding(2) var<uniform> turns: u32;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let x = given[id.x];
  var sums = mat4x4f(x, x.yzwx, x.zwxy, x.wxyz) + mat4x4f(vec4f(0.0), vec4f(1.0), vec4f(2.0), vec4f(3.0));
  for (var turn = 0u; turn < turns; turn++) {
#for step in 4
  #for i in 4
    sums[$i] = fma(sums[$i], x, sums[$i]);
  #end
#end
  }
  results[id.x] = sums * vec4f(1.0);
}
