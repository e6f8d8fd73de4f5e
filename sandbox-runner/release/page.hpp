#pragma once

#include <string>
#include <vector>

#include "sandbox-runner/jobs/job.hpp"

namespace sallyport::runner::jobs {

/// No declared file can have this name.
inline constexpr const char* page_name = "index.html";

/// The Content-Security-Policy that the page carries, and that the API sends with it.
std::string page_policy();

/// An inspected file, as far as the page shows it.
struct Table {
  struct Column {
    std::string title;
    bool numeric = false;
  };
  std::string file;
  std::string sha256;
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;
  std::uint64_t total_rows = 0;
};

/// The reviewer's view: one HTML file with no script, which refers to nothing but the result's own files.
std::string render_page(const Job& job, const std::vector<Table>& tables,
                        const std::vector<std::string>& checks);

}  // namespace sallyport::runner::jobs
