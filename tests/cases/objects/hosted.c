/* With WITH_RUNTIME, the threads and the FFT come from libhlolift_runtime.a. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

static float big[MODEL_IN_BIG_LENGTH], square[MODEL_OUT0_LENGTH], spectrum[MODEL_OUT1_LENGTH];

static hlolift_status run(const hlolift_host *host) {
  static char scratch[MODEL_SCRATCH_BYTES];
  const float x[4] = {2, 4, 6, 8};
  memset(square, 0, sizeof square);
  return model_run(big, x, square, spectrum, scratch, host);
}

static void backwards(void *pieces, hlolift_task *task, void *data, size_t count) {
  *(size_t *)pieces += count;
  for (; count > 0; count--) task(data, count - 1, count);
}

static int halve_or_pass_on(void *library, size_t call, void *const *buffers) {
  const hlolift_host *runtime = (const hlolift_host *)library;
  if (call != 0) return runtime ? runtime->library_call(runtime->library, call, buffers) : -1;
  for (int i = 0; i < 4; i++) ((float *)buffers[1])[i] = ((float *)buffers[0])[i] / 2;
  return 0;
}

static int do_nothing(void *library, size_t call, void *const *buffers) {
  (void)library, (void)call, (void)buffers;
  return 0;
}

int main(void) {
  size_t pieces = 0;
  hlolift_host host = {backwards, &pieces, NULL, NULL, NULL};
  for (int i = 0; i < MODEL_IN_BIG_LENGTH; i++) big[i] = 1;
  assert(run(NULL) == HLOLIFT_NO_LIBRARY && run(&host) == HLOLIFT_NO_LIBRARY);
  host.library_call = do_nothing;
  assert(run(&host) == HLOLIFT_OK && pieces > 1);
  for (int i = 0; i < MODEL_OUT0_LENGTH; i++) assert(square[i] == 512);
  host.library_call = halve_or_pass_on;
  assert(run(&host) == HLOLIFT_CALL_FAILED);

#ifdef WITH_RUNTIME
  assert(!hlolift_host_new("{\"hlolift\": 99}", 0) && strstr(hlolift_error(), "version 99"));
  hlolift_host *runtime = hlolift_host_new(model_description, 3);
  assert(run(runtime) == HLOLIFT_CALL_FAILED && strstr(hlolift_error(), "halve"));
  host = *runtime;
  host.library_call = halve_or_pass_on;
  host.library = runtime;
  assert(run(&host) == HLOLIFT_OK && square[MODEL_OUT0_LENGTH - 1] == 512);
  assert(spectrum[0] == 10 && spectrum[2] == -2 && spectrum[3] == 2);
  hlolift_host_free(runtime);
#endif
  return 0;
}
