// Goes before a loop over a window's taps.
#if unrolled
#pragma unroll $taps
#else
#pragma unroll 4
#end
