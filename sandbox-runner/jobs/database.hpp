#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <variant>
#include <vector>

struct sqlite3;

namespace sallyport::runner {

/// One SQLite file, for any number of threads and processes. Its functions throw a Failure.
class Database {
 public:
  using Value = std::variant<std::int64_t, std::string_view>;
  /// Every cell as text; NULL is empty.
  using Rows = std::vector<std::vector<std::string>>;

  /// Applies those of `migrations` that the file has not had. A file that has had more is refused.
  Database(const std::string& path, std::span<const char* const> migrations);

  Rows query(const std::string& sql, std::initializer_list<Value> values = {});
  /// The first cell, or 0 if there is none.
  std::int64_t number(const std::string& sql, std::initializer_list<Value> values = {});
  /// Returns once all of `work` is on the disk. If it throws, none of it is.
  void transaction(const std::function<void()>& work);

 private:
  void check(int status) const;

  std::string path_;
  std::recursive_mutex mutex_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace sallyport::runner
