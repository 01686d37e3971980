/* The model is compiled with --size x_0=0..300 --size state_0=1..1000. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

static void backwards(void *pool, hlolift_task *task, void *data, size_t count) {
  (void)pool;
  while (count--) task(data, count, count + 1);
}

static void step(size_t rows, size_t count, bool in_place, model_variables *variables) {
  hlolift_host host = {backwards, NULL, NULL, NULL, NULL};
  model_sizes sizes = {rows, count};
  model_shapes shapes;
  assert(model_measure(&sizes, &shapes) == HLOLIFT_OK);
  assert(shapes.in_x.length == 3 * rows && shapes.in_x.shape[0] == rows && shapes.in_x.shape[1] == 3);
  assert(shapes.out0.shape[0] == count && shapes.out1.length == 1 && shapes.out2.length == count);

  size_t bytes = shapes.scratch_bytes;
  char *memory = (char *)calloc(bytes + 2, 1), *scratch = memory + 1, text[200];
  double *x = (double *)malloc(3 * rows * sizeof *x), before = variables->var_total[2];
  int32_t *state = (int32_t *)malloc(count * sizeof *state), i = (int32_t)count - 1, picked;
  int32_t *doubled = in_place ? state : (int32_t *)malloc(count * sizeof *state);
  float *drawn = (float *)malloc(count * sizeof *drawn);
  for (size_t n = 0; n < 3 * rows; n++) x[n] = (double)(n % 3);
  for (size_t n = 0; n < count; n++) state[n] = (int32_t)n + 1;

#define RUN(bytes) model_run(&sizes, x, state, &i, doubled, &picked, drawn, variables, scratch, bytes, &host)
  assert(RUN(bytes - 1) == HLOLIFT_BAD_SIZES && state[0] == 1);
  assert(RUN(bytes) == HLOLIFT_OK && memory[0] == 0 && memory[bytes + 1] == 0);
  assert(variables->var_total[2] == before + 2.0 * (double)rows && picked == 2 * (int32_t)count);
  for (size_t n = 0; n < count; n++) {
    assert(doubled[n] == 2 * (int32_t)n + 2 && drawn[n] >= 0 && drawn[n] < 1);
  }
  assert(count < 9 || drawn[0] != drawn[7] || drawn[1] != drawn[8]);
  i = 7777;
  assert(RUN(bytes) == HLOLIFT_CHECK_FAILED);
  assert(model_failure(scratch, text, sizeof text) > 0 && strstr(text, "7777"));

  if (!in_place) free(doubled);
  free(memory), free(x), free(state), free(drawn);
}

int main(void) {
  model_variables variables = model_initial;
  const size_t good[][2] = {{0, 1}, {1, 1}, {7, 9}, {33, 17}, {300, 1000}, {2, 64}};
  for (size_t n = 0; n < 12; n++) step(good[n / 2][0], good[n / 2][1], n % 2, &variables);

  assert(MODEL_DIM_X_0_MAX == 300 && MODEL_DIM_STATE_0_MIN == 1 && MODEL_IN_I_LENGTH == 1);
  const model_sizes bad[] = {{301, 1}, {1, 0}, {1, 1001}, {SIZE_MAX, 1}};
  for (size_t n = 0; n < 4; n++) {
    assert(model_call(&bad[n], NULL, NULL, NULL, SIZE_MAX, NULL) == HLOLIFT_BAD_SIZES);
  }
  return 0;
}
