#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace sallyport::base {

/// The SHA-256 digest, as 64 lower-case hex digits.
std::string sha256_hex(std::string_view bytes);

/// Takes the same time wherever two texts of one length differ.
bool equals_in_constant_time(std::string_view a, std::string_view b);

/// `bytes` unpredictable bytes, as hex digits.
std::string random_hex(std::size_t bytes);

std::string to_hex(std::string_view bytes);
std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

}  // namespace sallyport::base
