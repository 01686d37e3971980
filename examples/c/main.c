/* Calls the model in ../circle, which tells whether points lie within the unit circle:

     hlolift compile ../circle/model.mlir --weights ../circle/weights.npz --name circle -o circle.o
     cc main.c circle.o -lm && ./a.out
*/

#include <stdio.h>

#include "circle.h"

int main(void) {
  static char scratch[CIRCLE_SCRATCH_BYTES];
  const float points[CIRCLE_ARG4_LENGTH] = {0.0f, 0.0f, 0.5f, -0.5f, 1.0f, 1.0f, -1.5f, 0.0f};
  float inside[CIRCLE_OUT0_LENGTH];

  hlolift_status status = circle_run(points, inside, scratch, NULL);
  if (status != HLOLIFT_OK) {
    fprintf(stderr, "the model failed with status %d\n", (int)status);
    return 1;
  }
  for (int i = 0; i < CIRCLE_OUT0_LENGTH; i++) {
    printf("(%g, %g): %.2f\n", points[2 * i], points[2 * i + 1], inside[i]);
  }
  return 0;
}
