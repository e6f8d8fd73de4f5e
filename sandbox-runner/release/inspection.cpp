#include "sandbox-runner/release/inspection.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <boost/json/parse.hpp>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "sandbox-runner/environments/catalogue.hpp"
#include "sandbox-runner/files/durable.hpp"
#include "sandbox-runner/jobs/reasons.hpp"
#include "sandbox-runner/service/scripts.hpp"

namespace sallyport::runner {
namespace {

namespace json = boost::json;
using base::quote;

constexpr std::size_t max_entries = 100;

std::string text(const json::value& value) {
  return std::string(value.as_string());
}

std::string how_it_ended(const Report& report) {
  if (report.exit_code) return "exit code " + std::to_string(*report.exit_code);
  return report.error.empty() ? std::string(name_of(report.outcome)) : report.error;
}

Table to_table(const json::value& file) {
  Table table{
      text(file.at("name")), text(file.at("sha256")), {}, {}, file.at("total").to_number<std::uint64_t>()};
  for (const auto& column : file.at("columns").as_object()) {
    table.columns.push_back({column.key(), column.value() == "integer" || column.value() == "decimal"});
  }
  for (const json::value& cells : file.at("rows").as_array()) {
    auto& row = table.rows.emplace_back();
    for (const json::value& cell : cells.as_array()) row.push_back(text(cell));
  }
  return table;
}

/// Copies the regular files at the top of `outputs` into a new folder, where they are read-only and durable.
Collection keep(const base::Fd& outputs, const std::string& folder, std::uint64_t bytes) {
  make_folders(folder, 0700);
  Collection kept =
      or_fail(collect_outputs(outputs.get(), open_folder(AT_FDCWD, folder).get(), {max_entries, 1, bytes}));
  for (const auto& file : kept.files) settle(folder + "/" + file.path, 0444);
  settle(folder, 0700);
  settle(folder + "/..", 0700);
  return kept;
}

}  // namespace

JailSpec Inspection::offline_jail(std::vector<std::string> command, base::Duration time) const {
  JailSpec spec{.id = job_.id,
                .command = std::move(command),
                .inputs = inputs_,
                .runtime = profile_.runtime,
                .limits = {.memory = profile_.inspection_memory, .cpu_time = time, .wall_time = time}};
  for (const auto& [name, digest] : digests_)
    spec.shares.push_back({folder_.quarantine() + "/" + name, "/result/" + name});
  return spec;
}

json::value Inspection::run_inspector(const char* task, base::Fd* outputs) const {
  JailSpec spec = offline_jail({python, "-Es", "/inputs/inspector.py", task}, profile_.inspection_time);
  spec.inline_inputs = {{"inspector.py", std::string(embedded::inspector_script())},
                        {"tables.py", std::string(embedded::tables_script())},
                        {"contract.json", profile_.contract}};
  // The rows for the page come back on standard output, as JSON.
  for (const auto& file : collection_.files) spec.limits.log_bytes += 8 * file.bytes;
  std::string output;
  std::string errors;
  Finished finished =
      jailer_.run(or_fail(Plan::make(spec)), {.output = capture_into(output), .errors = capture_into(errors)},
                  cancellation_);
  if (finished.report.exit_code != 0)
    throw std::invalid_argument(how_it_ended(finished.report) + "\n" + errors);
  if (outputs != nullptr) *outputs = std::move(finished.outputs);
  return json::parse(output);
}

std::map<std::string, std::string> Inspection::prepare_inputs() {
  for (const auto& [name, digest] : job_.input_digests) {
    inputs_[name] = folder_.snapshots() + "/" + name;
    if (file_digest(inputs_[name]) != digest) throw Failure("the snapshot of " + name + " has changed");
  }
  if (profile_.tables.empty()) return inputs_;
  base::Fd tables;
  std::string complaint;
  try {
    const json::value verdict = run_inspector("inputs", &tables);
    if (verdict.at("reason") != "") complaint = text(verdict.at("detail"));
  } catch (const std::exception& error) {
    throw Stop("setup_failed", "the inputs could not be read: " + std::string(error.what()));
  }
  if (!complaint.empty()) throw Stop("bad_input", complaint);
  keep(tables, folder_.tables(), Limits().disk);
  for (const std::string& name : profile_.tables) inputs_[name] = folder_.tables() + "/" + name;
  return inputs_;
}

void Inspection::collect(base::Fd outputs) {
  std::uint64_t bytes = 0;
  for (const auto& [name, most] : profile_.files) bytes += most;
  collection_ = keep(outputs, folder_.quarantine(), bytes);
  for (const auto& file : collection_.files) {
    if (profile_.files.contains(file.path))
      digests_[file.path] = file_digest(folder_.quarantine() + "/" + file.path);
  }
}

void Inspection::check_names() const {
  const auto check_declared = [&](const std::string& name) {
    if (!profile_.files.contains(name))
      throw Stop("undeclared_file", quote(name) + " is not a file of the result");
  };
  for (const auto& file : collection_.files) check_declared(file.path);
  for (const auto& file : collection_.skipped) check_declared(file.path);
  for (const auto& file : collection_.skipped) {
    if (file.reason != "too_large")
      throw Stop("not_regular_file", file.path + " is a link, folder or special file");
  }
  const auto too_large = [&](const std::string& name) {
    return Stop("file_too_large", name + " is larger than " + base::format_size(profile_.files.at(name)));
  };
  for (const auto& file : collection_.files) {
    if (file.bytes > profile_.files.at(file.path)) throw too_large(file.path);
  }
  if (!collection_.skipped.empty()) throw too_large(collection_.skipped[0].path);
  for (const auto& [name, most] : profile_.files) {
    if (!digests_.contains(name)) throw Stop("missing_file", "the job did not write /outputs/" + name);
  }
}

std::vector<Table> Inspection::parse() const {
  std::vector<Table> tables;
  Digests parsed;
  try {
    const json::value verdict = run_inspector("result", nullptr);
    // The inspector has read hostile bytes, so only a code from our own table may reach the agent.
    if (const std::string reason = text(verdict.at("reason")); !reason.empty()) {
      const Ending* ending = find_ending(reason);
      throw Stop(ending != nullptr && ending->state == "quarantined" ? reason : "inspector_failed",
                 text(verdict.at("detail")));
    }
    for (const json::value& file : verdict.at("files").as_array()) tables.push_back(to_table(file));
  } catch (const Stop&) {
    throw;
  } catch (const std::exception& error) {
    throw Stop("inspector_failed", error.what());
  }
  for (const Table& table : tables) parsed[table.file] = table.sha256;
  if (parsed != digests_)
    throw Stop("snapshot_changed", "the inspector read other bytes than were collected");
  return tables;
}

void Inspection::run_checker(const Checker& checker, const std::string& role) const {
  JailSpec spec = offline_jail(checker.command, checker.time);
  for (const std::string& file : checker.files)
    spec.shares.push_back({file, "/check/" + file.substr(file.rfind('/') + 1)});
  for (const std::string& path : checker.read) spec.shares.push_back({path});
  const auto plan = Plan::make(std::move(spec));
  if (!plan) throw Stop(role + "_failed", plan.error().message);
  std::string output;
  const Report report =
      jailer_.run(*plan, {.output = capture_into(output), .merged = true}, cancellation_).report;
  if (report.exit_code == 0) return;
  throw Stop(role + (report.exit_code == 1 ? "_refused" : "_failed"),
             role + ": " + how_it_ended(report) + "\n" + output);
}

void Inspection::check_unchanged() const {
  for (const auto& [name, digest] : digests_) {
    if (file_digest(folder_.quarantine() + "/" + name) != digest)
      throw Stop("snapshot_changed", name + " changed in quarantine");
  }
}

void Inspection::judge() {
  check_names();
  const std::vector<Table> tables = parse();
  std::vector<std::string> passed{"declared files", "schema", "no formula or active content"};
  for (const auto& [checker, role] :
       {std::pair{&profile_.validator, "validator"}, std::pair{&profile_.scanner, "scanner"}}) {
    if (!*checker) continue;
    run_checker(**checker, role);
    passed.emplace_back(role);
  }
  check_unchanged();
  const std::string page = render_page(job_, tables, passed);
  write_durably(folder_.quarantine() + "/" + page_name, page);
  digests_[page_name] = base::sha256_hex(page);
}

std::string digest_of(const Digests& files) {
  std::string listing;
  for (const auto& [name, digest] : files) listing.append(digest).append("  ").append(name).append("\n");
  return base::sha256_hex(listing);
}

}  // namespace sallyport::runner
