// The makers of each op's kernel. They take only the types and layouts that make_kernel gives them.
#pragma once

#include "providers/cpu/kernel.h"

namespace sanderling::cpu {

using KernelMaker = std::unique_ptr<Kernel>(const Spec& spec);

KernelMaker make_matmul, make_vector_product, make_block_matmul, make_experts;
KernelMaker make_conv, make_winograd, make_depthwise, make_conv_transpose, make_pool, make_resize;
KernelMaker make_softmax, make_norm, make_attention, make_linear_attention, make_recurrent;
KernelMaker make_reduce, make_cumulative, make_arg_reduce, make_top_k;
KernelMaker make_pad, make_gather, make_scatter, make_iota, make_random, make_host;

/// Whether a MatMul is one that make_vector_product takes, and is faster for it.
bool suits_vector_product(const Spec& spec);
/// The same for a Conv and make_winograd.
bool suits_winograd(const Spec& spec);
/// Whether there are few queries, and rows without gaps. The keys and values may then be F16.
bool attends_by_query(const View& q, const View& k, const View& v);

/// Operands and result of any layout. Where their types are not the program's, they are converted.
std::unique_ptr<Kernel> make_map(const Program& program, std::vector<View> operands, View result);
std::unique_ptr<Kernel> make_copy(const View& from, const View& to);

/// Runs what `make` gives for `inner`, which is `outer` with some views replaced by ones that have
/// no gaps. Those are staged in scratch memory, and so are the weights if they need packing. If
/// `inner` lacks the epilogue, it is applied as the result is copied out.
std::unique_ptr<Kernel> make_staged(const Spec& outer, const Spec& inner, KernelMaker* make);

}  // namespace sanderling::cpu
