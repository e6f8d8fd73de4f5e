#pragma once

#include "proxy/forward/replies.hpp"

namespace sallyport::proxy {

/// Takes an HTTP request down the path, and brings back the response or a refusal.
Task<Next> exchange(Client& client, Passage& passage, const http::RequestHead& head, policy::Url url);

}  // namespace sallyport::proxy
