// The least and the greatest of zero and the floats that a workgroup notes. They are compared as words,
// once as they are and once negated: the largest word is the negative float of most size, or a NaN.
const SIGN = 0x80000000u;
var<private> noted: vec2u;
var<workgroup> noted_by_all: array<atomic<u32>, 2>;

fn note(quad: vec4f) {
#for lane in 4
  noted = max(noted, vec2u(bitcast<u32>(quad[$lane])) ^ vec2u(0u, SIGN));
#end
}

// All threads call it. Each word is the size of one end, with the sign bit set.
fn range_in_group(thread: u32) -> vec2u {
  if (thread < 2u) { atomicStore(&noted_by_all[thread], SIGN); }
  workgroupBarrier();
  atomicMax(&noted_by_all[0], noted.x);
  atomicMax(&noted_by_all[1], noted.y);
  workgroupBarrier();
  return vec2u(atomicLoad(&noted_by_all[0]), atomicLoad(&noted_by_all[1]));
}
