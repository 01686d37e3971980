#include <assert.h>

#include "model.h"

static char scratch[MODEL_SCRATCH_BYTES], text[200];
static int64_t places[MODEL_OUT0_LENGTH];
static float negated[MODEL_OUT1_LENGTH], tiled[MODEL_OUT2_LENGTH];
static model_found found;

static hlolift_status pick(const float *x, int32_t copies) {
  return model_run(x, &copies, places, negated, tiled, &found, scratch, NULL);
}

int main(void) {
  const float some[] = {0, 7, 0, 0, 9}, none[] = {0, 0, 0, 0, 0}, all[] = {1, 2, 3, 4, 5};
  assert(MODEL_OUT0_LENGTH == 5 && MODEL_OUT2_LENGTH == 15);

  assert(pick(some, 2) == HLOLIFT_OK);
  assert(found.out0.length == 2 && found.out0.shape[0] == 2 && found.out0.shape[1] == 1);
  assert(places[0] == 1 && places[1] == 4 && negated[4] == -9);
  assert(found.out2.shape[0] == 4 && tiled[1] == 9 && tiled[2] == 7);
  assert(pick(none, 3) == HLOLIFT_OK && found.out0.length == 0 && found.out2.length == 0);
  assert(pick(all, 3) == HLOLIFT_OK && found.out2.length == 15 && tiled[14] == 5);

  assert(pick(some, 4) == HLOLIFT_SIZE_EXCEEDED);
  assert(model_failure(scratch, text, sizeof text) > 0);
  assert(strstr(text, "`tile_0` may be from 0 to 3, but is 4"));
  assert(pick(some, -1) == HLOLIFT_CHECK_FAILED);
  return 0;
}
