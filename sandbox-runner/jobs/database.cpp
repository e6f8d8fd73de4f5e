#include "sandbox-runner/jobs/database.hpp"

#include <sqlite3.h>

#include "base/text.hpp"
#include "sandbox-runner/system/os.hpp"

namespace sallyport::runner {

Database::Database(const std::string& path, std::span<const char* const> migrations)
    : path_(path), connection_(nullptr, sqlite3_close) {
  sqlite3* opened = nullptr;
  const int status = sqlite3_open(path.c_str(), &opened);
  connection_.reset(opened);
  check(status);
  sqlite3_busy_timeout(opened, 30'000);
  // Unlike a write-ahead log, a journal that stays needs no new space to read, and seldom any to write.
  query("PRAGMA journal_mode = PERSIST");
  query("PRAGMA synchronous = FULL");
  query("PRAGMA foreign_keys = ON");

  const auto version = [&] { return static_cast<std::size_t>(number("PRAGMA user_version")); };
  if (version() == migrations.size()) return;
  transaction([&] {
    if (version() > migrations.size()) {
      throw Failure(base::printable(path) + " has schema version " + std::to_string(version()) +
                    ", from a later release than this one; upgrade sallyport-runner");
    }
    for (const char* script : migrations.subspan(version()))
      check(sqlite3_exec(opened, script, nullptr, nullptr, nullptr));
    query("PRAGMA user_version = " + std::to_string(migrations.size()));
  });
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_DONE) return;
  throw Failure("cannot use " + base::printable(path_) + ": " + sqlite3_errmsg(connection_.get()));
}

Database::Rows Database::query(const std::string& sql, std::initializer_list<Value> values) {
  const std::scoped_lock lock(mutex_);
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  int index = 0;
  for (const Value& value : values) {
    const auto* text = std::get_if<std::string_view>(&value);
    check(text == nullptr ? sqlite3_bind_int64(statement, ++index, std::get<std::int64_t>(value))
                          : sqlite3_bind_text64(statement, ++index, text->empty() ? "" : text->data(),
                                                text->size(), SQLITE_STATIC, SQLITE_UTF8));
  }
  Rows rows;
  int status = 0;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
    auto& row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
      row.emplace_back(text == nullptr ? "" : text);
    }
  }
  check(status);
  return rows;
}

std::int64_t Database::number(const std::string& sql, std::initializer_list<Value> values) {
  const Rows rows = query(sql, values);
  return rows.empty() || rows[0][0].empty() ? 0 : std::stoll(rows[0][0]);
}

void Database::transaction(const std::function<void()>& work) {
  const std::scoped_lock lock(mutex_);
  query("BEGIN IMMEDIATE");
  try {
    work();
    query("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace sallyport::runner
