// Adds up each query's total, and writes its result.
#for i in thread_rows
  notes[$i][y][x] = total$i;
#end
  workgroupBarrier();
#for i in thread_rows
  total$i = 0.0;
  #for n in across
  total$i += notes[$i][y][$n];
  #end
  #for j in thread_quads
  if (query$i < $queries && x + $j * $across < $value_quads) {
    result(batch, query$i, head, 4u * (x + $j * $across), normalized(sums[$i][$j], total$i));
  }
  #end
#end
