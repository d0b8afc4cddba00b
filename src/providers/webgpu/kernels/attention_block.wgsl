// What the kernels share whose workgroups attend for a block of queries of one head, a block of keys
// at a time. A thread scores four keys for each of its queries, and then sums some quads of the
// values for those queries. The files attention_block_*.wgsl are parts of their `run`.
#include attention

const BLOCK_QUERIES = ${down}u * $thread_rows;
const BLOCK_KEYS = 4u * $across;

// What the threads of a row tell each other: their keys' weights, and their peaks or totals.
var<workgroup> weights: array<array<array<vec4f, $across + 1>, $down>, $thread_rows>;
var<workgroup> notes: array<array<array<f32, $across + 1>, $down>, $thread_rows>;

// sum + columns * factors, as a chain of multiply-adds.
fn add_product(sum: vec4f, columns: mat4x4f, factors: vec4f) -> vec4f {
  return sum + columns[0] * factors.x + columns[1] * factors.y + columns[2] * factors.z +
         columns[3] * factors.w;
}
