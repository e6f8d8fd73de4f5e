// Runs a target on each file of a folder, and on every prefix of it, without libFuzzer.

#include <cstdint>
#include <filesystem>
#include <iostream>

#include "base/file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): an exception fails the test.
  if (argc != 2) return 2;
  std::size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    std::cerr << entry.path() << '\n';
    const std::string seed = *sallyport::base::read_file(entry.path(), 1 << 20);
    for (std::size_t size = 0; size <= seed.size(); ++size) {
      LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(seed.data()), size);
    }
    ++count;
  }
  return count > 0 ? 0 : 1;
}
