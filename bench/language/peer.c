/* llama.cpp's side of race.py: peer FILE THREADS TASK < TOKENS. It prints the task's figures. */
#include <llama.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CONTEXT = 2048, PROMPT = 512, STEPS = 64, LATE = 1968, MOST_TOKENS = 1 << 20 };

static llama_token tokens[MOST_TOKENS];
static struct llama_context *context;

static void silent(enum ggml_log_level level, const char *text, void *data) {}

/* Tokens per second, from one position to another. */
static double feed(int from, int to, int batch) {
  int64_t began = llama_time_us();
  for (int at = from; at < to; at += batch) {
    if (llama_decode(context, llama_batch_get_one(tokens + at, to - at < batch ? to - at : batch))) exit(1);
    llama_synchronize(context);
  }
  return (to - from) * 1e6 / (llama_time_us() - began);
}

static void clear(void) { llama_memory_clear(llama_get_memory(context), false); }

static double loss(int vocabulary, llama_token next) {
  const float *logits = llama_get_logits_ith(context, -1);
  double sum = 0;
  for (int i = 0; i < vocabulary; i++) sum += exp(logits[i] - logits[next]);
  return log(sum);
}

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  int count = fread(tokens, sizeof *tokens, MOST_TOKENS, stdin);
  llama_log_set(silent, NULL);
  llama_backend_init();
  struct llama_model *model = llama_model_load_from_file(argv[1], llama_model_default_params());
  if (!model || count < CONTEXT) return 1;
  struct llama_context_params options = llama_context_default_params();
  options.n_ctx = CONTEXT;
  options.n_threads = options.n_threads_batch = atoi(argv[2]);
  context = llama_init_from_model(model, options);
  if (!strcmp(argv[3], "perplexity")) {
    int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model)), scored = 0;
    double sum = 0;
    for (int start = 0; start + PROMPT <= count; start += PROMPT) {
      clear();
      feed(start, start + PROMPT / 2, PROMPT);
      for (int at = start + PROMPT / 2; at < start + PROMPT; at++, scored++) {
        sum += loss(vocabulary, tokens[at]);
        feed(at, at + 1, 1);
      }
    }
    printf("%f\n", exp(sum / scored));
    return 0;
  }
  feed(0, PROMPT, PROMPT);
  clear();
  printf("%f ", feed(0, STEPS, 1));
  clear();
  printf("%f ", feed(0, PROMPT, PROMPT));
  feed(PROMPT, LATE, PROMPT);
  printf("%f\n", feed(LATE, LATE + STEPS, 1));
}
