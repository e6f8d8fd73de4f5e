#pragma once

#include <chrono>
#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

namespace sallyport::base {

/// Values that expire, at most `capacity` of them; the least recently used makes room. Safe across threads.
template <typename Value>
class LruCache {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  explicit LruCache(std::size_t capacity) : capacity_(capacity) {}

  /// The value, or a default-constructed one.
  Value find(std::string_view key, TimePoint now) {
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end() || found->second->expires <= now) return {};
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  void insert(std::string key, Value value, TimePoint expires) {
    const std::lock_guard lock(mutex_);
    erase(key);
    if (entries_.size() == capacity_) erase(entries_.back().key);
    entries_.push_front({std::move(key), std::move(value), expires});
    index_.emplace(entries_.front().key, entries_.begin());
  }

  std::size_t size() const {
    const std::lock_guard lock(mutex_);
    return entries_.size();
  }

 private:
  struct Entry {
    std::string key;
    Value value;
    TimePoint expires;
  };

  void erase(std::string_view key) {
    if (auto node = index_.extract(key)) entries_.erase(node.mapped());
  }

  std::size_t capacity_;
  mutable std::mutex mutex_;
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, typename std::list<Entry>::iterator> index_;
};

}  // namespace sallyport::base
