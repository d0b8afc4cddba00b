// Adds up the splits of a matrix product. Each thread stores one quad.
fn run(group: u32, thread: u32) {
  let quads = ($columns + 3u) / 4u;
  let item = group * $threads + thread;
  let column = item % quads * 4u;
  let row = item / quads % $rows;
  let batch = item / quads / $rows;
  if (batch >= $batches) { return; }

  var total = $sum_quad();
#for split in splits
  total += partial(batch * $splits + $split, row, column);
#end
  store(batch, row, column, total);
}
