#pragma once

#include "proxy/frontend/sequel.hpp"

namespace sallyport::proxy {

/// Serves one SOCKS5 CONNECT. The user and the password are a role and its token.
Awaitable<Sequel> serve_socks5(Client& client);

}  // namespace sallyport::proxy
