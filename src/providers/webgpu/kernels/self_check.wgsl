// A small problem for each family of kernels, which uses the device as they do. self_check.cc knows
// the answers.
@group(0) @binding(0) var<storage, read> given: array<u32>;
@group(0) @binding(1) var<storage, read_write> answers: array<u32>;
#if matrices
const OPERAND_OCTETS = 64u;
const KEPT_OCTETS = 0u;
const SUM_QUADS = 256u;
#include matrices
#else
var<workgroup> exchange: array<vec4u, $quads>;
#end

// Some drivers shrink a subgroup or a workgroup as a shader needs more registers. This needs as many
// as a product does.
fn crowd_registers(word: u32) -> u32 {
  var held: array<vec4u, 16>;
#for i in 16
  held[$i] = vec4u(word + $i, word ^ $i, word >> $i, word << $i);
#end
  for (var turn = 0u; turn < given[0] % 4u; turn++) {
#for i in 16
    held[$i] += held[($i + 1) % 16].yzwx;
#end
  }
  var mixed = vec4u();
#for i in 16
  mixed ^= held[$i];
#end
  return mixed.x ^ mixed.y ^ mixed.z ^ mixed.w;
}

@compute @workgroup_size($threads)
fn main(@builtin(workgroup_id) id: vec3u,
#if subgroups
        @builtin(subgroup_size) lanes: u32,
#end
#if matrices
        @builtin(subgroup_id) subgroup: u32,
#end
        @builtin(local_invocation_index) thread: u32) {
  let word = given[thread];
  let unseen_zero = id.z;

#if exchanges
  exchange[$quads - 1u - thread] = vec4u(word);
  workgroupBarrier();
  let other = exchange[$quads - $threads + thread].y;
  let x = f32(other & 1023u);
  var answer = u32(0.5 * fma(x, 2.0 * x, 6.0)) + other / 7u;
#end
#if large_workgroups
  answer += unseen_zero * crowd_registers(word);
#end

#if halves
  // Neither subnormal nor infinite.
  let pair = bitcast<vec2u>(unpack2x16float((word & 0xbfffbfffu) | 0x04000400u));
  let answer = pair.x ^ (pair.y >> 3u);
#end

#if rounding
  // From too small for a half to too large, with ties in every other. First an infinity and a NaN.
  let exponent = select(100u + thread / 2u % 48u, 255u, thread < 2u);
  let bits = (word & select(0x807ff000u, 0x807fffffu, thread % 2u == 1u)) | (exponent << 23u);
  let half = pack2x16float(vec2f(bitcast<f32>(select(bits, bits & 0xff800000u, thread == 0u)), 0.0));
  let answer = select(half, 0x7c01u, (half & 0x7fffu) > 0x7c00u);
#end

#if packed_dots
  let answer = u32(dot4I8Packed(word, pack4xI8(vec4i(i32(thread) - 128, -128, 127, -1))));
#end

#if infinities
  let mask = bitcast<f32>(0xff800000u | unseen_zero);
  let x = f32(word & 1023u) - 2000.0;
  let weight = exp(max(x + mask, -110.0));
  let answer = bitcast<u32>(x + mask) ^ bitcast<u32>(max(mask, x)) ^ u32(1e6 * weight);
#end

#if subgroups
  // As in `rows`, a subgroup must be a full run of neighbouring threads.
  var total = word + unseen_zero * crowd_registers(word);
  for (var stride = 1u; stride < lanes; stride *= 2u) { total += subgroupShuffleXor(total, stride); }
  exchange[thread] = vec4u(total);
  workgroupBarrier();
  var answer = 0u;
  for (var first = 0u; first < $threads; first += lanes) { answer += exchange[first + thread % lanes].x; }
  answer ^= subgroupShuffleXor(word, 3u);
#end

#if matrices
  // Four subgroups each multiply rows of 16 halves by a matrix and by the same turned. Operands and
  // sums pass between subgroups, as in the kernels.
  for (var octet = $threads - 1u - thread; octet < 64u; octet += $threads) {
    var halves = vec4u();
    for (var i = 0u; i < 4u; i++) {
      let pair = vec2u(given[8u * octet + 2u * i], given[8u * octet + 2u * i + 1u]);
      halves[i] = pack2x16float(vec2f(pair >> vec2u(29u)));
    }
    stage_octet(octet, halves);
  }
  workgroupBarrier();
  let left = left_at(2u * subgroup, 2u);
  let product = multiply_add(left, turned_at(32u, 2u), multiply_add(left, right_at(32u, 2u), Sums()));
  workgroupBarrier();
  stage_sums(64u * subgroup, 4u, product);
  workgroupBarrier();
  var answer = 0u;
  for (var column = 0u; column < $matrix_columns; column++) {
    answer += (column + 1u) * u32(staged_sums(thread % 4u * 64u + thread / 4u % $matrix_rows * 4u + column / 4u)[column % 4u]);
  }
#end

  answers[thread] = answer;
}
