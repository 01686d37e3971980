#ifndef HLOLIFT_INTERFACE_1
#define HLOLIFT_INTERFACE_1

typedef enum hlolift_status {
  HLOLIFT_OK = 0,
  /* The processor lacks instructions that the code uses. Nothing was written. */
  HLOLIFT_UNSUPPORTED_CPU = 1,
  /* The model makes library calls, and the host has no library_call. Nothing was written. */
  HLOLIFT_NO_LIBRARY = 2,
  /* library_call did not return 0. The results and the variables are unspecified. */
  HLOLIFT_CALL_FAILED = 3,
  /* The model's framework raises an error for these values. The results are unspecified. */
  HLOLIFT_CHECK_FAILED = 4
} hlolift_status;

/* Does the pieces of work from begin up to end. It needs 512 KiB of stack. */
typedef void hlolift_task(void *data, size_t begin, size_t end);

/* What a caller may lend to a model. Set the members that you do not use to NULL. */
typedef struct hlolift_host {
  /* Has task do each of the pieces 0 to count - 1 once, on any threads and in ranges of any size,
     and waits for them. Results do not depend on how. Without it, the caller's thread does all. */
  void (*parallel_for)(void *pool, hlolift_task *task, void *data, size_t count);
  void *pool;
  /* Makes the numbered call, and returns 0 if it succeeds. buffers holds its operands, and then its
     results. */
  int (*library_call)(void *library, size_t call, void *const *buffers);
  void *library;
  /* A copy of the model's weights to read in their place, say in huge pages. Align it to 64. */
  const void *weights;
} hlolift_host;

/* Only these three need libhlolift_runtime.a. */

/* A host for the model with this description: a thread pool, FFT and LAPACK. With 0 threads there
   is one for each core. Any number of calls may share it. NULL if it fails. */
hlolift_host *hlolift_host_new(const char *description, size_t threads);
void hlolift_host_free(hlolift_host *host);
/* Why hlolift_host_new or such a host last failed on this thread. Valid until the next failure. */
const char *hlolift_error(void);

#endif
