// Graph to graph, a file for each. They are declared in the order in which they run.
#pragma once

#include "graph/graph.h"

namespace sanderling {

/// Computes all of F16 and BF16 in F32, for a reference. Inputs and outputs keep their types.
void compute_in_f32(Graph& graph);

/// Exporters build masks from ranges. A Gather by consecutive indices becomes a view, and a test
/// that an index is not negative becomes true, so that a mask keeps only the axes that matter.
void resolve_counting(Graph& graph);

/// Makes a BlockMatMul of a MatMul whose weights are dequantised by blocks.
void recognise_blocks(Graph& graph);

/// Gathers and slices quantised tensors as the integers that they are, and dequantises the result.
void delay_dequantizing(Graph& graph);
/// The same for their products and convolutions.
void multiply_quantized(Graph& graph);
/// Makes plain Maps of the dequantising that is left, which then fold and fuse.
void spell_out_dequantizing(Graph& graph);

// Find the composites that an exporter wrote out in pieces.
void recognise_norms(Graph& graph);
void recognise_gelu(Graph& graph);
void recognise_rotary(Graph& graph);
void recognise_attention(Graph& graph);

/// Moves Permutes past the ops that read them, until they meet and cancel. Convolutions are
/// channels-last, so this leaves whole convolutional regions channels-last.
void sink_permutes(Graph& graph);

/// Builds a Concat on an earlier one that holds its first parts. A list that grows by a part at a
/// time, as in DenseNet, then costs one copy for each Concat and not one for each part.
void extend_concats(Graph& graph);

/// Folds a scale after a Conv or MatMul, such as BatchNorm's, or before a Conv, into its weights.
void fold_scales(Graph& graph);

/// Makes one matrix product of those that read the same value, such as Q, K and V.
void merge_siblings(Graph& graph);

/// Keeps F32 inside the norms of 16-bit floats: their residual sums, and the sums of squares of
/// those that were not recognised.
void widen_norms(Graph& graph);

/// Multiplies a Quantize's scale by another where their product is used, element by element. That
/// fuses, and spares a GPU a dispatch.
void repeat_factors(Graph& graph);

/// Computes only that part of a tensor which a Slice of it keeps, such as the logits of a prompt's
/// last token, and so on back.
void narrow_to_slices(Graph& graph);

/// Makes a very long product the sum of shorter ones, which round less.
void block_sums(Graph& graph);

/// Cuts weights that are larger than a kernel can address into columns.
void split_weights(Graph& graph, int64_t max_bytes);

/// Computes other tensors that are too large a piece at a time, where they lead to smaller ones.
void split_activations(Graph& graph, int64_t max_bytes);

/// Which provider would run a node: 0 for the first choice, more for a fallback.
using Preference = std::function<int(const Node&)>;

/// Widens or decomposes a node wherever that gets it to a better provider.
void lower(Graph& graph, const Preference& preference);

/// Moves Reshapes past the Maps that read them, so that those can fuse with what is below.
void sink_reshapes(Graph& graph);

/// Makes one Map of connected Maps, and an epilogue of it where it follows another op.
void fuse(Graph& graph, const Preference& preference);

/// Has a BlockMatMul or an ExpertMatMul compute the Norm or the Map before it as it reads its
/// input.
void fuse_prologues(Graph& graph, const Preference& preference);

}  // namespace sanderling
