#pragma once

#include <string_view>

#include "proxy/http/head.hpp"
#include "proxy/path/passage.hpp"

namespace sallyport::proxy {

/// What becomes of a client's connection after a request.
enum class Next {
  keep,
  close,
  /// Close, but the client may still be sending. A close now could destroy the answer before it is read.
  linger,
  /// Close so that the client sees an error, since an ordinary end would pass for the end of the content.
  reset,
};

/// Appends the Connection field that tells the client of `next`, if one is needed.
void append_connection_field(std::string& out, Next next, bool http_1_1);

/// Queues the answer to a passage that has failed. `request` is null if it could not be read. `explanation`
/// says what is wrong with the client's own text, which may hold credentials and so goes nowhere else.
Next refuse(Client& client, Passage& passage, const http::RequestHead* request, Next next,
            std::string_view explanation = {});

}  // namespace sallyport::proxy
