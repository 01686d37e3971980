/* Two models in one program. */
#include <assert.h>

#include "model.h"
#include "other.h"

int main(void) {
  static char scratch[MODEL_SCRATCH_BYTES + OTHER_SCRATCH_BYTES];
  const int8_t small[MODEL_IN_ERROR_LENGTH] = {7, -3};
  const uint16_t halves[MODEL_IN_GR_E_LENGTH] = {0x3f80, 0};
  const float z[MODEL_ARG3_LENGTH] = {1, 2};
  const bool flags[MODEL_ARG4_LENGTH] = {true, false};
  int8_t out0[2], again[2];
  uint16_t out1[2];
  float out3[2];
  bool out4[2];
  assert(model_run(small, halves, NULL, z, flags, out0, out1, NULL, out3, out4, scratch, NULL) == 0);
  assert(other_run(out0, halves, NULL, z, flags, again, out1, NULL, out3, out4, scratch, NULL) == 0);
  assert(out0[0] == -7 && again[1] == -3 && out1[0] == 0xbf80 && out3[0] == -3 && out3[1] == 4);
  assert(!out4[0] && out4[1] && MODEL_IN_A_B_LENGTH == 0);
  return 0;
}
