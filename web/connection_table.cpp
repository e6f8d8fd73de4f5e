#include "web/connection_table.hpp"

#include <algorithm>
#include <map>

namespace sallyport::web {

ConnectionTable::Entry::Entry(ConnectionTable& table, std::function<void()> close)
    : table_(table), close_(std::move(close)), position_(table.entries_.insert(table.entries_.end(), this)) {}

ConnectionTable::Entry::~Entry() {
  table_.entries_.erase(position_);
}

void ConnectionTable::Entry::begin_request() {
  busy_ = true;
  table_.entries_.splice(table_.entries_.end(), table_.entries_, position_);
}

bool ConnectionTable::Entry::claim_share(const std::string& principal) {
  principal_.clear();
  const std::size_t held = std::ranges::count(table_.entries_, principal, &Entry::principal_);
  if (held >= table_.principal_share_) return false;
  principal_ = principal;
  return true;
}

void ConnectionTable::Entry::end_request() {
  busy_ = false;
  principal_.clear();
}

void ConnectionTable::Entry::close() {
  closed_ = true;
  close_();
}

bool ConnectionTable::make_room() {
  if (entries_.size() >= 2 * max_connections_) return false;
  const std::size_t open = std::ranges::count(entries_, false, &Entry::closed_);
  if (open < max_connections_) return true;

  std::map<std::string_view, std::size_t> held;
  for (const Entry* entry : entries_) {
    if (!entry->closed_) ++held[entry->principal_];
  }
  // Among equals this finds the first, which is the group without a principal.
  const auto largest = std::ranges::max_element(held, {}, [](const auto& group) { return group.second; });
  const auto oldest = std::ranges::find_if(
      entries_, [&](const Entry* entry) { return !entry->closed_ && entry->principal_ == largest->first; });
  (*oldest)->close();
  return true;
}

void ConnectionTable::close_idle() {
  for (Entry* entry : entries_) {
    if (!entry->busy_) entry->close();
  }
}

void ConnectionTable::close_all() {
  for (Entry* entry : entries_) entry->close();
}

}  // namespace sallyport::web
