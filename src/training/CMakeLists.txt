sanderling_layer(training training sanderling_session)
sanderling_schema(training checkpoint.fbs)
