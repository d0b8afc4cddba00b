// A matrix product in any type. Each thread computes one element.
fn run(group: u32, thread: u32) {
  let item = group * $threads + thread;
  let column = item % $columns;
  let row = item / $columns % $rows;
  let batch = item / $columns / $rows;
  if (batch >= $batches) { return; }

  var sum = $a_type();
  for (var k = 0u; k < $depth; k++) {
    let left = a(batch, row, k);
    let right = b(batch, k, column);
    sum = $next_sum;
  }
  store(batch, row, column, sum);
}
