/* Classifies a square with examples/shapes/shapes.onnx, through the C API:
 *   cc classify.c $(pkg-config --cflags --libs sanderling) && ./a.out shapes.onnx */
#include <sanderling/c_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { kSide = 32, kMargin = 6 };

static void check(SanderlingError* error) {
  if (!error) return;
  fprintf(stderr, "%s: %s\n", sanderling_error_code(error), sanderling_error_message(error));
  sanderling_error_release(error);
  exit(1);
}

int main(int count, char** arguments) {
  if (count != 2) {
    fprintf(stderr, "usage: classify MODEL\n");
    return 2;
  }
  SanderlingSession* session = NULL;
  check(sanderling_session_open(arguments[1], NULL, &session));

  static float pixels[kSide][kSide];
  const int last = kSide - 1 - kMargin;
  for (int i = kMargin; i <= last; ++i) {
    pixels[kMargin][i] = pixels[last][i] = pixels[i][kMargin] = pixels[i][last] = 1;
  }
  const int64_t shape[] = {1, 1, kSide, kSide};
  SanderlingTensor* image = NULL;
  check(sanderling_tensor_create(SANDERLING_FLOAT32, 4, shape, pixels, sizeof(pixels), &image));

  const char* input = sanderling_value_name(sanderling_session_input(session, 0));
  const char* output = sanderling_value_name(sanderling_session_output(session, 0));
  const SanderlingTensor* inputs[] = {image};
  SanderlingTensor* result = NULL;
  check(sanderling_session_run(session, 1, &input, inputs, 1, &output, &result));

  const float* scores = sanderling_tensor_data(result);
  size_t best = 0;
  for (size_t i = 1; i < sanderling_tensor_count(result); ++i) {
    if (scores[i] > scores[best]) best = i;
  }
  printf("class %zu, on %s\n", best, sanderling_session_device_name(session));

  sanderling_tensor_release(result);
  sanderling_tensor_release(image);
  sanderling_session_release(session);
  return 0;
}
