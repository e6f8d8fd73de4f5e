#pragma once

#include "proxy/io/quota.hpp"

namespace sallyport::proxy {

using TenantId = std::uint64_t;
/// For connections that have not said yet who they are.
constexpr TenantId no_tenant = 0;

/// A role or a job: what has a share of its own of the processor, of look-ups, of connections and of buffers.
class Tenant {
 public:
  static constexpr std::uint64_t most_large_buffers = 16;

  Tenant() = default;
  Tenant(const Tenant&) = delete;
  Tenant& operator=(const Tenant&) = delete;

  /// Lets one transfer have megabytes waiting for a slow receiver. Empty if the tenant has its share.
  Permit take_large_buffer() const {
    Permit permit(large_buffers_);
    return permit.within(most_large_buffers) ? std::move(permit) : Permit();
  }

  const TenantId id = ++last_id_;
  const Counter connections = make_counter();

 private:
  static inline std::atomic<TenantId> last_id_ = no_tenant;

  const Counter large_buffers_ = make_counter();
};

}  // namespace sallyport::proxy
