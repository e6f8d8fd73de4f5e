#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/result.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace sallyport::runner::jobs {

/// One SQLite file, for any number of threads and processes.
class Database {
 public:
  /// The first alternative is NULL.
  using Value = std::variant<std::monostate, std::int64_t, std::string_view>;

  /// The current row of a query. NULL reads as 0, or as empty text.
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

    /// These take the cells from left to right.
    std::string text();
    std::int64_t number() { return optional_number().value_or(0); }
    std::optional<std::int64_t> optional_number();

   private:
    sqlite3_stmt* statement_;
    int column_ = 0;
  };

  /// Applies those of `migrations` that the file has not had. A file that has had more is refused.
  static base::Result<std::unique_ptr<Database>> open(const std::string& path,
                                                      std::span<const char* const> migrations);

  /// Runs one statement. `on_row` must not use the database.
  base::Status run(const std::string& sql, std::initializer_list<Value> values = {},
                   const std::function<void(Row&)>& on_row = {});

  /// Returns once all of `work` is on the disk. If it fails, none of it is. Inside another transaction, it is
  /// simply part of that one.
  base::Status write(const std::function<base::Status()>& work);
  /// All of `work`'s queries see the database of one moment.
  base::Status read(const std::function<base::Status()>& work);

 private:
  using Connection = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  Database(std::string path, Connection connection)
      : path_(std::move(path)), connection_(std::move(connection)) {}

  base::Status check(int status) const;
  base::Result<sqlite3_stmt*> prepare(const std::string& sql);
  base::Status transaction(const char* begin, const std::function<base::Status()>& work);
  base::Result<std::size_t> schema_version();
  base::Status migrate(std::span<const char* const> migrations);

  std::string path_;
  std::recursive_mutex mutex_;
  Connection connection_;
  std::map<std::string, Statement> statements_;
};

}  // namespace sallyport::runner::jobs
