#include "proxy/path/pool.hpp"

namespace sallyport::proxy {

void Pool::Idle::wake() {
  if (upstream->peer.socket().has_input()) pool->remove(position);
}

void Pool::put(const std::string& key, std::unique_ptr<Upstream> upstream) {
  if (Socket& socket = upstream->peer.socket(); socket.may_have_input() && socket.has_input()) return;
  if (idle_.size() >= capacity_) remove(idle_.begin());
  const auto position = idle_.emplace(idle_.end());
  position->pool = this;
  position->position = position;
  position->shelf = &*shelves_.try_emplace(key).first;
  position->shelf->second.push_back(position);
  position->since = Clock::now();
  upstream->reused = true;
  upstream->peer.shrink(4096);
  upstream->peer.socket().watch().redirect(*position);
  position->upstream = std::move(upstream);
}

std::unique_ptr<Upstream> Pool::take(const std::string& key, const policy::Destination& destination,
                                     Wakeable& user) {
  const auto shelf = shelves_.find(key);
  if (shelf == shelves_.end()) return nullptr;
  const auto endpoints = destination.endpoints();
  const auto found = std::find_if(shelf->second.rbegin(), shelf->second.rend(), [&](Position idle) {
    return std::ranges::find(endpoints, idle->upstream->address, &base::Endpoint::address) != endpoints.end();
  });
  if (found == shelf->second.rend()) return nullptr;
  auto upstream = remove(*found);
  upstream->peer.socket().watch().redirect(user);
  return upstream;
}

std::unique_ptr<Upstream> Pool::remove(Position position) {
  auto& [key, shelf] = *position->shelf;
  shelf.erase(std::find(shelf.rbegin(), shelf.rend(), position).base() - 1);
  if (shelf.empty()) shelves_.erase(shelves_.find(key));
  auto upstream = std::move(position->upstream);
  idle_.erase(position);
  return upstream;
}

void Pool::drop_older_than(TimePoint time) {
  while (!idle_.empty() && idle_.front().since < time) remove(idle_.begin());
}

void Pool::drop_keys_starting_with(std::string_view prefix) {
  for (auto next = idle_.begin(); next != idle_.end();) {
    const auto position = next++;
    if (position->shelf->first.starts_with(prefix)) remove(position);
  }
}

}  // namespace sallyport::proxy
