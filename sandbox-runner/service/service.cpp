#include "sandbox-runner/service/service.hpp"

#include <algorithm>
#include <array>

namespace sallyport::runner {
namespace {

constexpr std::array<std::string_view, 4> classifications{"public", "internal", "confidential", "restricted"};

}  // namespace

std::string_view name_of(Classification classification) {
  return classifications.at(static_cast<std::size_t>(classification));
}

std::optional<Classification> parse_classification(std::string_view name) {
  const auto found = std::ranges::find(classifications, name);
  if (found == classifications.end()) return std::nullopt;
  return static_cast<Classification>(found - classifications.begin());
}

const Principal* Service::principal(const std::string& name) const {
  const auto found = principals.find(name);
  return found == principals.end() || found->second.disabled ? nullptr : &found->second;
}

}  // namespace sallyport::runner
