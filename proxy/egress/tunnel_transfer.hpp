#pragma once

#include "proxy/egress/path.hpp"
#include "proxy/egress/relay.hpp"
#include "proxy/tls/first_bytes.hpp"

namespace sallyport::proxy {

RequestPtr make_tunnel_request(policy::Authority target);

/// A tunnel, from CONNECT or from SOCKS. Its first bytes decide whether it is relayed or read as requests.
class TunnelTransfer final : public Transfer {
 public:
  enum class Stage : std::uint8_t {
    /// The client has not been told yet whether it gets a tunnel.
    unanswered,
    accepted,
    /// `take_tunnel` has what the relay needs.
    opaque,
    /// The caller's `tunnel` is set, and the connection goes on with requests.
    http1_inside,
    http2_inside,
  };

  /// `acceptance` is what tells the client that the tunnel is open, in its own protocol.
  TunnelTransfer(Transaction& transaction, Connection& client, std::string_view acceptance)
      : transaction_(transaction), client_(client), acceptance_(acceptance) {}

  Stage stage() const { return stage_; }
  OpenTunnel take_tunnel() { return {std::move(admission_), std::move(origin_)}; }

  Result<bool> screen(const Admission& admission) override;
  UpstreamNeeds needs(const Admission& admission) const override;
  Awaitable<NextRoute> relay(const Route& route, Upstream upstream) override;

 private:
  Awaitable<Failure> start(Admission& admission);
  Awaitable<Result<FirstBytes::Kind>> await_first_bytes(const Admission& admission);
  Awaitable<Failure> inspect(const Admission& admission, bool tls);

  Transaction& transaction_;
  Connection& client_;
  std::string_view acceptance_;
  AdmissionPtr admission_;
  /// One of these two is set: the first for an inspected rule, and the second for any other.
  std::shared_ptr<InspectionCa> ca_;
  OwnConnection origin_;
  Stage stage_ = Stage::unanswered;
};

}  // namespace sallyport::proxy
