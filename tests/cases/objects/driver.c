/* Calls any model without variables. The arguments are the sizes in bytes of its inputs, "--", and
   those of its outputs. The tensors pass through standard input and output. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <fcntl.h>
#endif

#include "model.h"

int main(int count, char **words) {
  void **buffers = calloc(count, sizeof *buffers);
  int divide = 1;
#ifdef _WIN32
  _setmode(0, _O_BINARY), _setmode(1, _O_BINARY);
#endif
#ifdef MODEL_CPUS
  const char *cpus[] = MODEL_CPUS;
  fprintf(stderr, "[%s]", model_cpu() < 0 ? "none" : cpus[model_cpu()]);
#endif
  while (strcmp(words[divide], "--") != 0) divide++;
  for (int i = 1; i < count; i++) {
    size_t bytes = atol(words[i]);
    buffers[i] = malloc(bytes);
    if (i < divide && fread(buffers[i], 1, bytes, stdin) != bytes) return 100;
  }
  hlolift_status status = model_call((const void *const *)buffers + 1, buffers + divide + 1,
                                     malloc(MODEL_SCRATCH_BYTES), NULL);
  for (int i = divide + 1; i < count; i++) fwrite(buffers[i], 1, atol(words[i]), stdout);
  return status;
}
