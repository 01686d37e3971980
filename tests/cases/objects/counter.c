#include <assert.h>
#include <stdlib.h>

#include "model.h"

int main(void) {
  char *scratch = (char *)malloc(MODEL_SCRATCH_BYTES + 1);
  model_variables first = model_initial, second = model_initial;
  const double x[MODEL_IN_X_LENGTH] = {10, 20, 30};
  int32_t state[MODEL_IN_STATE_LENGTH], apart[MODEL_OUT0_LENGTH];
  for (int i = 0; i < 100; i++) state[i] = i;

  assert(model_run(x, state, apart, &first, scratch, NULL) == HLOLIFT_OK);
  assert(state[99] == 99 && apart[99] == 198);
  assert(model_run(x, state, state, &first, scratch + 1, NULL) == HLOLIFT_OK);
  assert(model_run(x, state, state, &second, scratch, NULL) == HLOLIFT_OK);
  for (int i = 0; i < 100; i++) assert(state[i] == 4 * i);
  assert(first.var_calls[0] == 7 && first.var_dense_total[2] == 63);
  assert(second.var_calls[0] == 6 && second.var_dense_total[0] == 11);
  free(scratch);
  return 0;
}
