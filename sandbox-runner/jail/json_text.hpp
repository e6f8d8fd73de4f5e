#pragma once

#include <boost/json/value.hpp>

#include "base/text.hpp"

namespace sallyport::runner {

/// A JSON string, whatever bytes a job put into it.
inline boost::json::value json_text(std::string_view bytes) {
  return boost::json::string(base::to_valid_utf8(bytes));
}

inline boost::json::value json_text_or_null(std::string_view bytes) {
  return bytes.empty() ? boost::json::value() : json_text(bytes);
}

}  // namespace sallyport::runner
