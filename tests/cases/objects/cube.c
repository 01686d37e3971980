#include <assert.h>
#include <stdlib.h>

#include "model.h"

static bool takes(size_t a, size_t b, size_t c) {
  model_sizes sizes = {a, b, c};
  model_shapes shapes;
  shapes.scratch_bytes = 1;
  if (model_measure(&sizes, &shapes) == HLOLIFT_OK) {
    assert(shapes.out1.length == c / 2 && shapes.out2.length == a * b * c);
    return true;
  }
  assert(shapes.scratch_bytes == 1);
  assert(model_call(&sizes, NULL, NULL, NULL, SIZE_MAX, NULL) == HLOLIFT_BAD_SIZES);
  return false;
}

int main(void) {
  const size_t one = 1, most = MODEL_DIM_A_0_MAX;
  assert(takes(0, 0, 0) && takes(1, 1, 1) && takes(5, 5, 7) && takes(most, 1, 1));
  assert(!takes(4, 5, 7) && !takes(most + 1, 1, 1));
  assert(takes(one << 20, one << 18, one << 20) && !takes(one << 20, one << 18, (one << 20) + 1));
  /* The first product would wrap around to 0. */
  assert(!takes(one << 22, one << 21, one << 21) && !takes(most, most, most));

  model_sizes sizes;
  model_shapes shapes;
  sizes.dim_a_0 = 3, sizes.dim_b_0 = 2, sizes.dim2 = 5;
  assert(model_measure(&sizes, &shapes) == HLOLIFT_OK);
  const float a[] = {1, 2, 3}, b[] = {10, 20}, c[] = {1, 2, 3, 4, 5};
  float updated[3], pairs[2], cube[3][2][5];
  void *scratch = malloc(shapes.scratch_bytes);
  assert(model_run(&sizes, a, a, b, c, updated, pairs, **cube, scratch, shapes.scratch_bytes, NULL) == HLOLIFT_OK);
  assert(updated[1] == 20 && updated[2] == 6 && pairs[0] == 3 && pairs[1] == 7);
  for (int n = 0; n < 30; n++) assert(cube[n / 10][n / 5 % 2][n % 5] == a[n / 10] * b[n / 5 % 2] * c[n % 5]);
  free(scratch);
  return 0;
}
