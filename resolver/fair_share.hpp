#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>

namespace sallyport::resolver {

/// A fixed number of places, shared between tenants. Each can take at most half of what the others leave.
class FairShare {
 public:
  /// Holds one place for as long as it lives.
  class Place {
   public:
    Place(FairShare& share, std::uint64_t tenant) : share_(share), tenant_(tenant) {
      --share_.free_;
      ++share_.held_[tenant_];
    }
    ~Place() {
      ++share_.free_;
      const auto held = share_.held_.find(tenant_);
      if (--held->second == 0) share_.held_.erase(held);
    }
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;

   private:
    FairShare& share_;
    std::uint64_t tenant_;
  };

  explicit FairShare(std::size_t places) : free_(places) {}

  /// Whether `tenant` may take a Place.
  bool has_room_for(std::uint64_t tenant) const {
    const auto held = held_.find(tenant);
    return (held == held_.end() ? 0 : held->second) < free_;
  }

 private:
  std::size_t free_;
  std::unordered_map<std::uint64_t, std::size_t> held_;
};

}  // namespace sallyport::resolver
