// Turns a block's products `scores` and their `term`s into `weights`, and fades what came before.
#for i in thread_rows
    var top$i = peak$i;
  #for c in 4
    scores$i[$c] = score_of(scores$i[$c], term${i}_$c);
    top$i = raise_peak(top$i, scores$i[$c]);
  #end
    notes[$i][y][x] = top$i;
#end
    workgroupBarrier();

#for i in thread_rows
  #for n in across
    top$i = max(top$i, notes[$i][y][$n]);
  #end
    let fade$i = fading(peak$i, top$i);
    peak$i = top$i;
  #for c in 4
    scores$i[$c] = weight_of(scores$i[$c], peak$i);
  #end
    weights[$i][y][x] = scores$i;
    total$i = total$i * fade$i + dot(scores$i, vec4f(1.0));
  #for j in thread_quads
    sums[$i][$j] *= fade$i;
  #end
#end
    workgroupBarrier();
