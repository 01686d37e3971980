/* Runs a model whose weights are beside it, on the header's threads and on none. */
#define HLOLIFT_THREADS
#include "model.h"

#include <stdio.h>
#include <string.h>

static char scratch[MODEL_SCRATCH_BYTES + 1], weights[MODEL_WEIGHT_BYTES];
static float x[MODEL_IN_X_LENGTH], alone[MODEL_OUT0_LENGTH], shared[MODEL_OUT0_LENGTH];
static int has_started[2];

/* Each of two tasks waits for the other, which only a second thread can start. */
static void meet(void *data, size_t begin, size_t end) {
  (void)data, (void)end;
  __atomic_store_n(&has_started[begin], 1, __ATOMIC_SEQ_CST);
  while (!__atomic_load_n(&has_started[1 - begin], __ATOMIC_SEQ_CST)) sched_yield();
}

int main(void) {
  hlolift_host plain = {NULL, NULL, NULL, NULL, weights}, *host = hlolift_threads_new(2);
  FILE *file = fopen("model.weights", "rb");
  for (int i = 0; i < MODEL_IN_X_LENGTH; i++) x[i] = (float)(i % 7);
  if (model_run(x, alone, scratch, NULL) != HLOLIFT_NO_WEIGHTS) return 1;
  if (model_run(x, alone, scratch, &plain) != HLOLIFT_NO_WEIGHTS) return 2;
  if (fread(weights, 1, sizeof weights, file) != sizeof weights) return 3;
  if (model_run(x, alone, scratch, &plain) != HLOLIFT_OK) return 4;
  host->weights = weights;
  host->parallel_for(host->pool, meet, NULL, 2);
  for (int turn = 0; turn < 50; turn++) {
    memset(shared, 0, sizeof shared);
    if (model_run(x, shared, scratch, host) || memcmp(alone, shared, sizeof alone)) return 5;
  }
  hlolift_threads_free(host);
  printf("%g\n", alone[0]);
  return 0;
}
