#include "sandbox-runner/cli/command_line.hpp"

int main(int argc, char** argv) {
  return sallyport::runner::cli::run_command_line(argc, argv, nullptr);
}
