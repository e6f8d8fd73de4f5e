#pragma once

#include <string>
#include <string_view>

namespace sallyport::policy {

/// Decodes each %XX once. Anything else, a stray % included, stays as it is.
std::string percent_decode(std::string_view text);

/// Encodes controls, spaces, bytes beyond ASCII, and the characters in `also`.
std::string percent_encode(std::string_view text, std::string_view also);

}  // namespace sallyport::policy
