// Handlers for test_handlers.py.
#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

static ffi::Error Scale(ffi::Buffer<ffi::F32> x, float factor, ffi::Span<const int32_t> offsets,
                        std::string_view word, ffi::ResultBuffer<ffi::F32> y,
                        ffi::ResultBuffer<ffi::S32> rank) {
  if (factor == 0) return ffi::Error::InvalidArgument("no factor for " + std::string(word));
  for (size_t i = 0; i < x.element_count(); ++i)
    y->typed_data()[i] = x.typed_data()[i] * factor + offsets[i % offsets.size()];
  *rank->typed_data() = x.dimensions().size();
  return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(scale, Scale,
                              ffi::Ffi::Bind()
                                  .Arg<ffi::Buffer<ffi::F32>>()
                                  .Attr<float>("factor")
                                  .Attr<ffi::Span<const int32_t>>("offsets")
                                  .Attr<std::string_view>("word")
                                  .Ret<ffi::Buffer<ffi::F32>>()
                                  .Ret<ffi::Buffer<ffi::S32>>());

// Changes only the second element in memory, so it shows aliases and layouts.
static ffi::Error Poke(ffi::AnyBuffer, ffi::ResultBuffer<ffi::F32> y) {
  y->typed_data()[1] = -1;
  return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(poke, Poke,
                              ffi::Ffi::Bind().Arg<ffi::AnyBuffer>().Ret<ffi::Buffer<ffi::F32>>());
