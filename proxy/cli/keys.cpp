#include <iostream>

#include "base/crypto.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/tls/inspection_ca.hpp"

namespace sallyport::proxy::cli {

Outcome make_token() {
  const std::string token = base::random_hex(32);
  std::cout << "token: " << token << "\ntoken_sha256: [\"" << base::sha256_hex(token) << "\"]\n";
  std::cerr
      << "Put the token_sha256 line in a role, and give the client HTTP_PROXY=http://ROLE:TOKEN@HOST:4750\n";
  return success;
}

Outcome init_ca(const std::string& folder, const std::vector<policy::Host>& permitted) {
  const auto ca = InspectionCa::generate(permitted);
  if (!ca) return ca.error();
  if (const base::Status saved = (*ca)->save(folder); !saved) return saved.error();
  const std::string shown = base::printable(folder);
  std::cout << "Start the proxy with --inspect-ca " << shown << ", and make clients trust " << shown
            << "/ca.pem\n";
  return success;
}

}  // namespace sallyport::proxy::cli
