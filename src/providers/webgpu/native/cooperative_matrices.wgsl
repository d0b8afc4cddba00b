// kernels/matrices.wgsl in wgpu's words. A matrix takes the type of the memory that it comes from.
alias Left = coop_mat${matrix_rows}x$matrix_rows<f16, A>;
alias Right = coop_mat${matrix_rows}x$matrix_rows<f16, B>;
alias Sums = coop_mat${matrix_rows}x$matrix_rows<f32, C>;

var<workgroup> staged_halves: array<vec4<f16>, 2u * OPERAND_OCTETS>;
var<workgroup> staged_floats: array<vec4f, SUM_QUADS>;

fn stage_octet(at: u32, halves: vec4u) {
  staged_halves[2u * at] = bitcast<vec4<f16>>(halves.xy);
  staged_halves[2u * at + 1u] = bitcast<vec4<f16>>(halves.zw);
}
fn left_at(at: u32, pitch: u32) -> Left { return coopLoadT<Left>(&staged_halves[2u * at], 2u * pitch); }
fn right_at(at: u32, pitch: u32) -> Right { return coopLoadT<Right>(&staged_halves[2u * at], 2u * pitch); }
fn turned_at(at: u32, pitch: u32) -> Right { return coopLoad<Right>(&staged_halves[2u * at], 2u * pitch); }
fn multiply_add(a: Left, b: Right, sums: Sums) -> Sums { return coopMultiplyAdd(a, b, sums); }
fn stage_sums(at: u32, pitch: u32, sums: Sums) { coopStoreT(sums, &staged_floats[at], pitch); }
fn staged_sums(at: u32) -> vec4f { return staged_floats[at]; }
fn restage_sums(at: u32, quad: vec4f) { staged_floats[at] = quad; }
fn sums_at(at: u32, pitch: u32) -> Sums { return coopLoadT<Sums>(&staged_floats[at], pitch); }
