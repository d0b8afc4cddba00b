// The input of a BlockMatMul: what its norm and its prologue make of the operands, a quad at a time.
struct Operands {
  first: $first_type,
#for i in others
  other$i: Other$i,
#end
}

// A quad past the end repeats the last.
fn operands_at(row: u32, k: u32) -> Operands {
#if ragged_depth
  let inside = min(k, ($depth - 1u) & ~3u);
#else
  let inside = k;
#end
  return Operands(first(row, inside),
#for i in others
                  other$i(row, inside),
#end
  );
}

fn within_depth(k: u32, quad: vec4f) -> vec4f {
#if ragged_depth
  return select(vec4f(), quad, vec4u(k) + vec4u(0, 1, 2, 3) < vec4u($depth));
#else
  return quad;
#end
}

// Of a row: its mean if the norm takes that off, and the reciprocal of its deviation.
struct Summary { mean: f32, factor: f32 }

fn input_of(operands: Operands, k: u32, summary: Summary) -> vec4f {
#if norm
  let normalized = (operands.first - summary.mean) * summary.factor;
#else
  let normalized = operands.first;
#end
  var quad: vec4f;
#for lane in 4
  quad[$lane] = prologue(normalized[$lane],
  #for i in others
                         operands.other$i[$lane],
  #end
  );
#end
  return within_depth(k, quad);
}

// Sums over the lanes take two stages. In the first, each of a few gatherers has some lanes.
fn has_lane(gatherer: u32, n: u32) -> bool {
  return (n + 1u) * $gatherers <= $lanes || gatherer + n * $gatherers < $lanes;
}

#if norm
var<workgroup> terms: array<f32, $lanes>;
var<workgroup> subtotals: array<f32, $gatherers>;

// The sum of the terms of the first threads, which between them hold a row, over its length.
fn mean_of_row(term: f32, thread: u32) -> f32 {
  if (thread < $lanes) { terms[thread] = term; }
  workgroupBarrier();
  if (thread < $gatherers) {
    var subtotal = 0.0;
#for n in gathered_lanes
    if (has_lane(thread, $n)) { subtotal += terms[thread + $n * $gatherers]; }
#end
    subtotals[thread] = subtotal;
  }
  workgroupBarrier();
  var total = 0.0;
#for n in gatherers
  total += subtotals[$n];
#end
  return total / f32($depth);
}

fn squares_of(quad: vec4f, k: u32, mean: f32) -> f32 {
  let deviations = within_depth(k, quad - mean);
  return dot(deviations, deviations);
}
#end
