/* The loops of programs.py, as one would write them in C. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define IN(type, name) const type *restrict name
#define OUT(type, name) type *restrict name

void viterbi(long n, IN(float, emissions), IN(float, transitions), OUT(int32_t, from)) {
  float best[8] = {0}, next[8];
  for (long t = 0; t < n; t++) {
    for (int j = 0; j < 8; j++) {
      float most = best[0] + transitions[j];
      int chosen = 0;
      for (int i = 1; i < 8; i++) {
        float path = best[i] + transitions[8 * i + j];
        if (path > most) most = path, chosen = i;
      }
      next[j] = most + emissions[8 * t + j];
      from[8 * t + j] = chosen;
    }
    memcpy(best, next, sizeof best);
  }
}

void common_subsequence(long n, IN(int32_t, a), IN(int32_t, b), OUT(int32_t, row)) {
  memset(row, 0, n * sizeof *row);
  for (long i = 0; i < n; i++) {
    int32_t left = 0, corner = 0;
    for (long j = 0; j < n; j++) {
      int32_t up = row[j];
      row[j] = left = a[i] == b[j] ? corner + 1 : left > up ? left : up;
      corner = up;
    }
  }
}

static float least(float a, float b) { return a < b ? a : b; }

void time_warping(long n, IN(float, a), IN(float, b), OUT(float, row)) {
  memset(row, 0, n * sizeof *row);
  for (long i = 0; i < n; i++) {
    float left = 1e9f, corner = row[0];
    for (long j = 0; j < n; j++) {
      float up = row[j];
      row[j] = left = fabsf(a[i] - b[j]) + least(left, least(corner, up));
      corner = up;
    }
  }
}

static void slope(const double *y, double step, const double *along, double force, double *out) {
  double x[3];
  for (int i = 0; i < 3; i++) x[i] = along ? y[i] + step * along[i] : y[i];
  out[0] = 10 * (x[1] - x[0]) + force;
  out[1] = x[0] * (9 - x[2]) - x[1];
  out[2] = x[0] * x[1] - 2.5 * x[2];
}

void forced_lorenz(long n, IN(double, forces), OUT(double, path)) {
  double y[3] = {1, 1, 1}, a[3], b[3], c[3], d[3];
  for (long t = 0; t < n; t++) {
    slope(y, 0, NULL, forces[t], a);
    slope(y, 0.005, a, forces[t], b);
    slope(y, 0.005, b, forces[t], c);
    slope(y, 0.01, c, forces[t], d);
    for (int i = 0; i < 3; i++) path[3 * t + i] = y[i] += 0.01 / 6 * (a[i] + 2 * b[i] + 2 * c[i] + d[i]);
  }
}

void pendulum_gradient(long n, IN(double, torques), OUT(double, slopes)) {
  double *angles = malloc((n + 1) * sizeof *angles), speed = 0, by_angle = 0, by_speed = 0;
  angles[0] = 1;
  for (long t = 0; t < n; t++) {
    speed = 0.99 * speed + 0.01 * (torques[t] - 9.8 * sin(angles[t]));
    angles[t + 1] = angles[t] + 0.01 * speed;
  }
  for (long t = n - 1; t >= 0; t--) {
    by_angle += 2 * angles[t + 1];
    by_speed += 0.01 * by_angle;
    slopes[t] = 0.01 * by_speed;
    by_angle -= 9.8 * slopes[t] * cos(angles[t]);
    by_speed *= 0.99;
  }
  free(angles);
}

void biquads(long n, IN(float, signal), IN(float, sections), OUT(float, filtered)) {
  float delays[4][2] = {{0}};
  for (long t = 0; t < n; t++) {
    float x = signal[t];
    for (int i = 0; i < 4; i++) {
      const float *c = sections + 5 * i;
      float y = c[0] * x + delays[i][0];
      delays[i][0] = c[1] * x - c[3] * y + delays[i][1];
      delays[i][1] = c[2] * x - c[4] * y;
      x = y;
    }
    filtered[t] = x;
  }
}

void least_mean_squares(long n, IN(float, wanted), IN(float, inputs), OUT(float, errors)) {
  float taps[16] = {0};
  for (long t = 0; t < n; t++, inputs += 16) {
    float guess = 0;
    for (int i = 0; i < 16; i++) guess += taps[i] * inputs[i];
    errors[t] = wanted[t] - guess;
    for (int i = 0; i < 16; i++) taps[i] += 0.01f * errors[t] * inputs[i];
  }
}

static void times(float a[2][2], float b[2][2], float out[2][2]) {
  for (int i = 0; i < 2; i++)
    for (int j = 0; j < 2; j++) out[i][j] = a[i][0] * b[0][j] + a[i][1] * b[1][j];
}

void tracking_filter(long n, IN(float, positions), OUT(float, states)) {
  float motion[2][2] = {{1, 0.1f}, {0, 1}}, turned[2][2] = {{1, 0}, {0.1f, 1}};
  float x[2] = {0}, p[2][2] = {{1, 0}, {0, 1}}, half[2][2], q[2][2];
  for (long t = 0; t < n; t++) {
    x[0] += 0.1f * x[1];
    times(motion, p, half);
    times(half, turned, q);
    q[0][0] += 0.01f, q[1][1] += 0.01f;
    float surprise = positions[t] - x[0];
    for (int i = 0; i < 2; i++) {
      float gain = q[i][0] / (q[0][0] + 0.5f);
      states[2 * t + i] = x[i] += gain * surprise;
      for (int j = 0; j < 2; j++) p[i][j] = q[i][j] - gain * q[0][j];
    }
  }
}

void metropolis(long n, IN(float, thresholds), IN(float, moves), OUT(float, places)) {
  float x = 0, y = 0, now = 0;
  for (long t = 0; t < n; t++) {
    float u = x + moves[2 * t], v = y + moves[2 * t + 1], bend = v - 0.5f * u * u;
    float density = -0.5f * (u * u + bend * bend);
    if (thresholds[t] < density - now) x = u, y = v, now = density;
    places[2 * t] = x, places[2 * t + 1] = y;
  }
}

void garch_likelihood(long n, IN(double, returns), OUT(double, total)) {
  double variance = 1, sum = 0;
  for (long t = 0; t < n; t++) {
    sum += log(variance) + returns[t] * returns[t] / variance;
    variance = 0.1 + 0.1 * returns[t] * returns[t] + 0.8 * variance;
  }
  *total = sum;
}

void checksum(long n, IN(uint8_t, message), OUT(uint32_t, result)) {
  uint32_t crc = 0xFFFFFFFF;
  for (long t = 0; t < n; t++) {
    crc ^= message[t];
    for (int bit = 0; bit < 8; bit++) crc = crc & 1 ? crc >> 1 ^ 0xEDB88320 : crc >> 1;
  }
  *result = crc;
}

void hidden_markov_filter(long n, IN(double, likelihoods), IN(double, transitions), OUT(double, beliefs)) {
  double belief[4] = {0.25, 0.25, 0.25, 0.25};
  for (long t = 0; t < n; t++) {
    double joint[4] = {0}, sum = 0;
    for (int i = 0; i < 4; i++)
      for (int j = 0; j < 4; j++) joint[j] += belief[i] * transitions[4 * i + j];
    for (int j = 0; j < 4; j++) sum += joint[j] *= likelihoods[4 * t + j];
    for (int j = 0; j < 4; j++) beliefs[4 * t + j] = belief[j] = joint[j] / sum;
  }
}
