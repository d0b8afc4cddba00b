// Starts each query's softmax and sums.
#include attention_queries
  // Each four threads form a square, so that every read of the tiles is shared by two of them.
  let x = thread / 2u % $across;
  let y = (thread / (2u * $across) * 2u + thread % 2u) % $down;

  var sums: array<array<vec4f, $thread_quads>, $thread_rows>;
#for i in thread_rows
  let query$i = first_query + y + $i * $down;
  var peak$i = raise_peak(LOWEST, sink_of(head));
  var total$i = select(0.0, weight_of(sink_of(head), peak$i), x == 0u);
#end
