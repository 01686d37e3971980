#if defined(HLOLIFT_THREADS) && !defined(HLOLIFT_THREADS_1)
#define HLOLIFT_THREADS_1

/* A pool of POSIX threads, for a program that links no runtime library. */

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

typedef struct hlolift_threads {
  hlolift_host host;
  pthread_mutex_t lock;
  pthread_cond_t wake;
  pthread_t *workers;
  size_t worker_count;
  /* A worker reads these only while it is a member of a job that is open. */
  hlolift_task *task;
  void *data;
  size_t count, step;
  /* These are atomic. */
  size_t next, jobs, members, sleepers, is_open, is_taken, has_ended;
} hlolift_threads;

#define HLOLIFT_GET(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define HLOLIFT_SET(place, value) __atomic_exchange_n(&(place), value, __ATOMIC_SEQ_CST)
#define HLOLIFT_ADD(place, value) __atomic_fetch_add(&(place), (size_t)(value), __ATOMIC_SEQ_CST)

static inline void hlolift_threads_help(hlolift_threads *all) {
  size_t count = all->count, step = all->step, begin;
  while ((begin = HLOLIFT_ADD(all->next, step)) < count)
    all->task(all->data, begin, count - begin < step ? count : begin + step);
}

static inline void hlolift_threads_announce(hlolift_threads *all) {
  HLOLIFT_ADD(all->jobs, 1);
  if (!HLOLIFT_GET(all->sleepers)) return;
  pthread_mutex_lock(&all->lock);
  pthread_cond_broadcast(&all->wake);
  pthread_mutex_unlock(&all->lock);
}

static inline void *hlolift_threads_work(void *pool) {
  hlolift_threads *all = (hlolift_threads *)pool;
  for (size_t seen = 0;;) {
    /* The next kernel usually comes sooner than a thread could be woken. */
    for (int turn = 0; turn < 1000 && HLOLIFT_GET(all->jobs) == seen; turn++) sched_yield();
    if (HLOLIFT_GET(all->jobs) == seen) {
      pthread_mutex_lock(&all->lock);
      HLOLIFT_ADD(all->sleepers, 1);
      while (HLOLIFT_GET(all->jobs) == seen) pthread_cond_wait(&all->wake, &all->lock);
      HLOLIFT_ADD(all->sleepers, -1);
      pthread_mutex_unlock(&all->lock);
    }
    seen = HLOLIFT_GET(all->jobs);
    if (HLOLIFT_GET(all->has_ended)) return NULL;
    HLOLIFT_ADD(all->members, 1);
    if (HLOLIFT_GET(all->is_open)) hlolift_threads_help(all);
    HLOLIFT_ADD(all->members, -1);
  }
}

/* A caller that finds the pool taken works alone. */
static inline void hlolift_threads_share(void *pool, hlolift_task *task, void *data, size_t count) {
  hlolift_threads *all = (hlolift_threads *)pool;
  if (HLOLIFT_SET(all->is_taken, 1)) {
    task(data, 0, count);
    return;
  }
  all->task = task;
  all->data = data;
  all->count = count;
  all->step = count / (16 * (all->worker_count + 1)) + 1;
  (void)HLOLIFT_SET(all->next, 0);
  (void)HLOLIFT_SET(all->is_open, 1);
  hlolift_threads_announce(all);
  hlolift_threads_help(all);
  (void)HLOLIFT_SET(all->is_open, 0);
  while (HLOLIFT_GET(all->members)) sched_yield();
  (void)HLOLIFT_SET(all->is_taken, 0);
}

/* No call may be using it. */
static inline void hlolift_threads_free(hlolift_host *host) {
  if (!host) return;
  hlolift_threads *all = (hlolift_threads *)host->pool;
  (void)HLOLIFT_SET(all->has_ended, 1);
  hlolift_threads_announce(all);
  for (size_t i = 0; i < all->worker_count; i++) pthread_join(all->workers[i], NULL);
  pthread_cond_destroy(&all->wake);
  pthread_mutex_destroy(&all->lock);
  free(all->workers);
  free(all);
}

/* A host with up to so many threads, the caller's included. Any number of models and calls may share it.
   NULL, which is no host, if there is no memory. */
static inline hlolift_host *hlolift_threads_new(size_t threads) {
  hlolift_threads *all = (hlolift_threads *)calloc(1, sizeof *all);
  pthread_attr_t attributes;
  if (!all) return NULL;
  all->host.parallel_for = hlolift_threads_share;
  all->host.pool = all;
  pthread_mutex_init(&all->lock, NULL);
  pthread_cond_init(&all->wake, NULL);
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  all->workers = (pthread_t *)calloc(threads, sizeof *all->workers);
  while (all->workers && all->worker_count + 1 < threads &&
         !pthread_create(&all->workers[all->worker_count], &attributes, hlolift_threads_work, all))
    all->worker_count++;
  pthread_attr_destroy(&attributes);
  return &all->host;
}

#undef HLOLIFT_GET
#undef HLOLIFT_SET
#undef HLOLIFT_ADD

#endif
