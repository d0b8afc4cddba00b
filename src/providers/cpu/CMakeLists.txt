sanderling_layer(cpu providers/cpu sanderling_runtime hwy::hwy)
