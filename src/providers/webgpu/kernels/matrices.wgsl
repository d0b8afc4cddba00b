// Matrices that a subgroup multiplies in one instruction, and the workgroup's memory that they are
// loaded from and stored to. That has OPERAND_OCTETS, each eight halves, and SUM_QUADS, which may
// overwrite all but the first KEPT_OCTETS. A matrix lies in rows, or if `turned` in columns.
#if cooperative
#include cooperative_matrices
#else
alias Left = subgroup_matrix_left<f16, $matrix_depth, $matrix_rows>;
alias Right = subgroup_matrix_right<f16, $matrix_columns, $matrix_depth>;
alias Sums = subgroup_matrix_result<f32, $matrix_columns, $matrix_rows>;

var<workgroup> staged: array<vec4u, max(OPERAND_OCTETS, KEPT_OCTETS + SUM_QUADS)>;

fn stage_octet(at: u32, halves: vec4u) { staged[at] = halves; }
fn left_at(at: u32, pitch: u32) -> Left { return subgroupMatrixLoad<Left, row_major>(&staged, at, pitch); }
fn right_at(at: u32, pitch: u32) -> Right { return subgroupMatrixLoad<Right, row_major>(&staged, at, pitch); }
fn turned_at(at: u32, pitch: u32) -> Right { return subgroupMatrixLoad<Right, col_major>(&staged, at, pitch); }
fn multiply_add(a: Left, b: Right, sums: Sums) -> Sums { return subgroupMatrixMultiplyAccumulate(a, b, sums); }
fn stage_sums(at: u32, pitch: u32, sums: Sums) { subgroupMatrixStore<row_major>(&staged, KEPT_OCTETS + at, sums, pitch); }
fn staged_sums(at: u32) -> vec4f { return bitcast<vec4f>(staged[KEPT_OCTETS + at]); }
fn restage_sums(at: u32, quad: vec4f) { staged[KEPT_OCTETS + at] = bitcast<vec4u>(quad); }
fn sums_at(at: u32, pitch: u32) -> Sums { return subgroupMatrixLoad<Sums, row_major>(&staged, KEPT_OCTETS + at, pitch); }
#end

// For what halves can hold.
fn octet_of(low: vec4f, high: vec4f) -> vec4u {
  return vec4u(pack2x16float(low.xy), pack2x16float(low.zw), pack2x16float(high.xy), pack2x16float(high.zw));
}
