#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace sallyport::fuzz {

/// Each target defines this.
void exercise(std::string_view input);

inline void require(bool holds, const char* property) {
  if (holds) return;
  static_cast<void>(std::fprintf(stderr, "violated: %s\n", property));
  std::abort();
}

}  // namespace sallyport::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers): each target is one file, and libFuzzer needs this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  sallyport::fuzz::exercise({reinterpret_cast<const char*>(data), size});
  return 0;
}
