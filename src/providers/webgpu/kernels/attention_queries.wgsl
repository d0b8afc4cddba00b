// Finds a workgroup's block of queries, and the keys that they see.
  let blocks = ($queries + BLOCK_QUERIES - 1u) / BLOCK_QUERIES;
  // The last queries may see the most keys, so they start first.
  let first_query = (blocks - 1u - group / $all_heads) * BLOCK_QUERIES;
  let head = group % $all_heads % $heads;
  let batch = group % $all_heads / $heads;
#if needed
  let begin = $needed[batch * blocks + first_query / BLOCK_QUERIES].x;
  let end = $needed[batch * blocks + first_query / BLOCK_QUERIES].y;
#else
  let begin = first_key_seen_by(batch, first_query);
  let end = keys_seen_by(batch, min(first_query + BLOCK_QUERIES, $queries) - 1u);
#end
