#pragma once

#include <string>
#include <vector>

#include "sandbox-runner/egress/network.hpp"
#include "sandbox-runner/quota/limits.hpp"
#include "sandbox-runner/system/os.hpp"

namespace sallyport::runner {

/// The `sallyport` program beside this one, or else on PATH.
base::Result<std::string> find_proxy_program();

/// The digest of the policy that the proxy applies, which is also the one in its audit lines.
base::Result<std::string> policy_digest(const Network& network);

/// One connection to a proxy's control socket; see docs/control-socket.md. When it goes, the proxy closes the
/// job's listener and connections. Its functions throw a Failure.
class ProxyLink {
 public:
  explicit ProxyLink(const PrivateProxy& proxy);
  explicit ProxyLink(const SharedProxy& proxy);
  ProxyLink(const ProxyLink&) = delete;
  ~ProxyLink();

  struct Ports {
    std::vector<std::string> listen;
    std::vector<std::string> admin;
    /// The digest of the policy in force.
    std::string policy;
  };
  Ports status();

  /// Hands over the jail's listener. Returns the certificate of the inspection CA, or nothing.
  std::string attach(const std::string& job, const Network& network, const Limits& limits, int listener);
  /// Ends the job's access. A proxy that has gone away is noted in the result.
  Egress finish();

 private:
  std::string exchange(const std::string& request, int fd);

  Process process_;
  base::Fd socket_;
  Egress egress_;
};

}  // namespace sallyport::runner
