#include <assert.h>
#include <fenv.h>
#include <string.h>

#include "model.h"

static char scratch[MODEL_SCRATCH_BYTES + 1];
static float x[MODEL_IN_X_LENGTH], plain[MODEL_OUT0_LENGTH], found[MODEL_OUT0_LENGTH];

/* Stands for a pool whose threads are in another mode. */
static void rounding_down(void *pool, hlolift_task *task, void *data, size_t count) {
  int mode = fegetround();
  ++*(int *)pool;
  fesetround(FE_DOWNWARD);
  task(data, 0, count);
  assert(fegetround() == FE_DOWNWARD);
  fesetround(mode);
}

int main(void) {
  char text[100];
  int64_t i = -3;
  int loops = 0;
  hlolift_host host = {rounding_down, &loops, NULL, NULL, NULL};
  assert(model_run(x, &i, found, scratch + 1, NULL) == HLOLIFT_CHECK_FAILED);
  model_failure(scratch + 1, text, sizeof text);
  assert(!strcmp(text, "-3 is not {100%s} \"right\" ?\?/ */ 0.5 (line 5)"));

  i = 0;
  for (int n = 0; n < MODEL_IN_X_LENGTH; n++) x[n] = (float)n / 30011;
  assert(model_run(x, &i, plain, scratch, NULL) == HLOLIFT_OK);
  assert(model_run(x, &i, found, scratch, &host) == HLOLIFT_OK);
  assert(loops == 1 && !memcmp(plain, found, sizeof plain));
  fesetround(FE_UPWARD);
  assert(model_run(x, &i, found, scratch, NULL) == HLOLIFT_OK);
  assert(!memcmp(plain, found, sizeof plain));
  /* The caller has its own mode again. */
  volatile float one = 1, tiny = 1e-20f;
  assert(one + tiny > one);
  return 0;
}
