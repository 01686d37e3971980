#include <assert.h>
#include <string.h>

#include "model.h"

static char scratch[MODEL_SCRATCH_BYTES];

/* Whether two callers that start alike draw alike. */
static bool repeats(model_variables first) {
  model_variables second = first;
  int64_t a[MODEL_OUT_RANDOM_BITS_LENGTH], b[MODEL_OUT0_LENGTH];
  assert(model_run(a, &first, scratch, NULL) == HLOLIFT_OK);
  assert(model_run(b, &second, scratch, NULL) == HLOLIFT_OK);
  return sizeof a == sizeof b && memcmp(a, b, sizeof a) == 0;
}

int main(void) {
  model_variables variables = model_initial;
  assert(!repeats(variables));
  variables.var_random_seed[0] = 42;
  variables.var_random_seed[1] = true;
  assert(repeats(variables));
  return 0;
}
