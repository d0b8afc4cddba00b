// Finds the workgroup's queries and keys, and starts each query's softmax and sums.
  let blocks = ($queries + BLOCK_QUERIES - 1u) / BLOCK_QUERIES;
  // The last queries may see the most keys, so they start first.
  let first_query = (blocks - 1u - group / $all_heads) * BLOCK_QUERIES;
  let head = group % $all_heads % $heads;
  let batch = group % $all_heads / $heads;
  let begin = first_key_seen_by(batch, first_query);
  let end = keys_seen_by(batch, min(first_query + BLOCK_QUERIES, $queries) - 1u);
  // Each four threads form a square, so that every read of the tiles is shared by two of them.
  let x = thread / 2u % $across;
  let y = (thread / (2u * $across) * 2u + thread % 2u) % $down;

  var sums: array<array<vec4f, $thread_quads>, $thread_rows>;
#for i in thread_rows
  let query$i = first_query + y + $i * $down;
  var peak$i = raise_peak(LOWEST, sink_of(head));
  var total$i = select(0.0, weight_of(sink_of(head), peak$i), x == 0u);
#end
