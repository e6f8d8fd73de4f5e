#include "proxy/tls/first_bytes.hpp"

#include "target.hpp"

namespace sallyport::fuzz {

void exercise(std::string_view input) {
  using proxy::FirstBytes;
  FirstBytes whole;
  FirstBytes stepwise;
  auto kind = FirstBytes::Kind::incomplete;
  for (std::size_t size = 0; size <= input.size() && kind == FirstBytes::Kind::incomplete; ++size) {
    kind = stepwise.classify(input.substr(0, size));
  }
  require(whole.classify(input) == kind && whole.server_name() == stepwise.server_name(),
          "how the bytes are split changes nothing");
}

}  // namespace sallyport::fuzz
