// Measures the two limits of this machine: f32 multiply-adds, and reading from memory.
//
//     cc -O2 -march=native -fopenmp limits.c -o limits && OMP_NUM_THREADS=2 ./limits

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif

typedef float vector __attribute__((vector_size(4 * LANES)));

// Enough chains to hide the latency, and enough streams to keep the memory busy.
enum { CHAINS = 12, STREAMS = 8, STEPS = 1 << 22, ROUNDS = 15, BYTES = 256 << 20 };

static volatile float sink;

static void multiply_add(const vector *data) {
  vector sums[CHAINS], factor = data[CHAINS];
  memcpy(sums, data, sizeof sums);
  for (long step = 0; step < STEPS; step++) {
#pragma GCC unroll 12
    for (int chain = 0; chain < CHAINS; chain++) sums[chain] = sums[chain] * factor + factor;
  }
  for (int chain = 0; chain < CHAINS; chain++) sink = sums[chain][0];
}

static void read_all(const vector *data) {
  const long length = BYTES / sizeof(vector) / STREAMS;
  vector sums[STREAMS] = {0};
  for (long i = 0; i < length; i++) {
#pragma GCC unroll 8
    for (int stream = 0; stream < STREAMS; stream++) sums[stream] += data[stream * length + i];
  }
  for (int stream = 0; stream < STREAMS; stream++) sink = sums[stream][0];
}

// The best rate of several rounds, in billions a second, with every thread doing `amount`.
static double rate(void (*work)(const vector *), const char *data, double amount) {
  double best = 0;
  for (int round = 0; round < ROUNDS; round++) {
    double start = omp_get_wtime();
#pragma omp parallel
    work((const vector *)(data + (size_t)omp_get_thread_num() * BYTES));
    double measured = omp_get_max_threads() * amount / (omp_get_wtime() - start) / 1e9;
    best = measured > best ? measured : best;
  }
  return best;
}

int main(void) {
  size_t bytes = (size_t)omp_get_max_threads() * BYTES;
  char *data = aligned_alloc(2 << 20, bytes);
  if (!data) return perror("limits"), 1;
  madvise(data, bytes, MADV_HUGEPAGE);
  // Each float is then about 0.75, so the chains converge and never slow down.
  memset(data, 0x3f, bytes);
  printf("%.0f GFLOP/s\n", rate(multiply_add, data, 2.0 * LANES * CHAINS * STEPS));
  printf("%.1f GB/s\n", rate(read_all, data, BYTES));
}
