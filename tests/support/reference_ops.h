// The parts of the reference. Each `compute` fills in results that have their types and shapes, and
// start as zeros.
#pragma once

#include "graph/op.h"
#include "support/array.h"

namespace sanderling::test::reference {

using Arrays = std::vector<Array>;

/// One opcode on operands of type `type`, whatever its result's type. Floats are not rounded.
Scalar unary(Opcode opcode, DType type, Scalar x);
Scalar binary(Opcode opcode, DType type, Scalar a, Scalar b);
Scalar run_program(const Program& program, std::span<const Scalar> inputs);

void compute(const op::Map& op, const Arrays& in, Arrays& out);

void compute(const op::Literal& op, const Arrays& in, Arrays& out);
void compute(const op::Iota& op, const Arrays& in, Arrays& out);
void compute(const op::Reshape& op, const Arrays& in, Arrays& out);
void compute(const op::Permute& op, const Arrays& in, Arrays& out);
void compute(const op::Slice& op, const Arrays& in, Arrays& out);
void compute(const op::Broadcast& op, const Arrays& in, Arrays& out);
void compute(const op::Concat& op, const Arrays& in, Arrays& out);
void compute(const op::Pad& op, const Arrays& in, Arrays& out);
void compute(const op::Gather& op, const Arrays& in, Arrays& out);
void compute(const op::Scatter& op, const Arrays& in, Arrays& out);
void compute(const op::Resize& op, const Arrays& in, Arrays& out);

void compute(const op::Reduce& op, const Arrays& in, Arrays& out);
void compute(const op::ArgReduce& op, const Arrays& in, Arrays& out);
void compute(const op::Cumulative& op, const Arrays& in, Arrays& out);
void compute(const op::TopK& op, const Arrays& in, Arrays& out);
void compute(const op::Softmax& op, const Arrays& in, Arrays& out);
void compute(const op::Norm& op, const Arrays& in, Arrays& out);
void compute(const op::Quantize& op, const Arrays& in, Arrays& out);

void compute(const op::MatMul& op, const Arrays& in, Arrays& out);
void compute(const op::QuantMatMul& op, const Arrays& in, Arrays& out);
void compute(const op::BlockMatMul& op, const Arrays& in, Arrays& out);
void compute(const op::ExpertMatMul& op, const Arrays& in, Arrays& out);
void compute(const op::Conv& op, const Arrays& in, Arrays& out);
void compute(const op::ConvTranspose& op, const Arrays& in, Arrays& out);
void compute(const op::Pool& op, const Arrays& in, Arrays& out);
void compute(const op::Attention& op, const Arrays& in, Arrays& out);
void compute(const op::LinearAttention& op, const Arrays& in, Arrays& out);
void compute(const op::Recurrent& op, const Arrays& in, Arrays& out);

}  // namespace sanderling::test::reference
