#include "sandbox-runner/release/inspection.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <boost/json/parse.hpp>

#include "base/result_macros.hpp"
#include "base/text.hpp"
#include "sandbox-runner/environments/catalogue.hpp"
#include "sandbox-runner/files/digest.hpp"
#include "sandbox-runner/files/durable.hpp"
#include "sandbox-runner/jobs/artifact_store.hpp"
#include "sandbox-runner/system/os.hpp"

/// inspector.py and tables.py
namespace sallyport::runner::embedded {
std::string_view inspector_script();
std::string_view tables_script();
}  // namespace sallyport::runner::embedded

namespace sallyport::runner::jobs {
namespace {

namespace json = boost::json;
using base::quote;

constexpr std::size_t max_entries = 100;

std::string text(const json::value& value) {
  return std::string(value.as_string());
}

std::string how_it_ended(const Report& report) {
  if (report.exit_code) return "exit code " + std::to_string(*report.exit_code);
  return report.error.empty() ? std::string(runner::name_of(report.outcome)) : report.error;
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
    if (row.size() > table.columns.size()) throw std::out_of_range("a row has more cells than columns");
  }
  return table;
}

struct Answer {
  /// Empty if all is well.
  std::string reason;
  std::string detail;
  std::vector<Table> tables;
};

/// The inspector has read hostile bytes, so its answer may have any shape.
base::Result<Answer> parse_answer(const std::string& output) try {
  const json::value answer = json::parse(output);
  if (answer.at("reason") != "") return Answer{text(answer.at("reason")), text(answer.at("detail"))};
  std::vector<Table> tables;
  if (const json::value* files = answer.as_object().if_contains("files")) {
    for (const json::value& file : files->as_array()) tables.push_back(to_table(file));
  }
  return Answer{.tables = std::move(tables)};
} catch (const std::exception& error) {
  return base::Error{error.what()};
}

/// Copies the regular files at the top of `outputs` into a folder, where they are read-only.
base::Result<Collection> copy_outputs(const base::Fd& outputs, const std::string& folder,
                                      std::uint64_t bytes) {
  const base::Fd destination = open_folder(AT_FDCWD, folder);
  if (!destination) return file_error("open", folder);
  ASSIGN_OR_RETURN(Collection copied,
                   collect_outputs(outputs.get(), destination.get(), {max_entries, 1, bytes}));
  for (const auto& file : copied.files) {
    if (::fchmodat(destination.get(), file.path.c_str(), 0444, 0) < 0)
      return file_error("protect a file in", folder);
  }
  return copied;
}

}  // namespace

JailSpec Inspection::offline_jail(std::vector<std::string> command, base::Duration time) const {
  JailSpec spec{.id = job_.id,
                .command = std::move(command),
                .inputs = inputs_,
                .runtime = profile_.runtime,
                .limits = {.memory = profile_.inspection_memory, .cpu_time = time, .wall_time = time}};
  for (const auto& [name, digest] : digests_)
    spec.shares.push_back({quarantine_ + "/" + name, "/result/" + name});
  return spec;
}

base::Result<Inspection::InspectorRun> Inspection::run_inspector(const char* task) const {
  JailSpec spec = offline_jail({python, "-Es", "/inputs/inspector.py", task}, profile_.inspection_time);
  spec.inline_inputs = {{"inspector.py", std::string(embedded::inspector_script())},
                        {"tables.py", std::string(embedded::tables_script())},
                        {"contract.json", profile_.contract}};
  // The rows for the page come back on standard output, as JSON.
  for (const auto& file : collection_.files) spec.limits.log_bytes += 8 * file.bytes;
  ASSIGN_OR_RETURN(const Plan plan, Plan::make(spec));
  std::string output;
  std::string errors;
  Finished finished =
      jailer_.run(plan, {.output = capture_into(output), .errors = capture_into(errors)}, cancellation_);
  if (finished.report.exit_code != 0) return base::Error{how_it_ended(finished.report) + "\n" + errors};
  return InspectorRun{std::move(output), std::move(finished.outputs)};
}

OrRejection<std::map<std::string, std::string>> Inspection::prepare_inputs(const std::string& given_folder) {
  const std::string snapshots = given_folder + snapshots_path + "/";
  for (const auto& [name, digest] : job_.input_digests) {
    inputs_[name] = snapshots + name;
    ASSIGN_OR_RETURN(const std::string found, hash_file(inputs_[name]));
    if (found != digest) return Rejection(Reason::storage_failed, "the snapshot of " + name + " has changed");
  }
  if (profile_.tables.empty()) return inputs_;

  const auto run = run_inspector("inputs");
  const auto answer = run ? parse_answer(run->answer) : run.error();
  if (!answer)
    return Rejection(Reason::setup_failed, "the inputs could not be read: " + answer.error().message);
  // The caller may read this, because none of the job's code has run.
  if (!answer->reason.empty()) return Rejection(Reason::bad_input, answer->detail, answer->detail);

  const std::string tables = given_folder + "/tables/";
  RETURN_IF_ERROR(make_folders(tables, 0700));
  RETURN_IF_ERROR(copy_outputs(run->outputs, tables, Limits().disk));
  for (const std::string& name : profile_.tables) inputs_[name] = tables + name;
  return inputs_;
}

base::Status Inspection::collect(const base::Fd& outputs, const std::string& quarantine_folder) {
  quarantine_ = quarantine_folder;
  std::uint64_t bytes = 0;
  for (const auto& [name, most] : profile_.files) bytes += most;
  ASSIGN_OR_RETURN(collection_, copy_outputs(outputs, quarantine_, bytes));
  for (const auto& file : collection_.files) {
    if (!profile_.files.contains(file.path)) continue;
    ASSIGN_OR_RETURN(digests_[file.path], hash_file(quarantine_ + "/" + file.path));
  }
  return {};
}

OrRejection<> Inspection::check_names() const {
  const auto undeclared = [](const std::string& name) {
    return Rejection(Reason::undeclared_file, quote(name) + " is not a file of the result");
  };
  const auto too_large = [&](const std::string& name) {
    return Rejection(Reason::file_too_large,
                     name + " is larger than " + base::format_size(profile_.files.at(name)));
  };
  for (const auto& file : collection_.files) {
    if (!profile_.files.contains(file.path)) return undeclared(file.path);
  }
  for (const auto& file : collection_.skipped) {
    if (!profile_.files.contains(file.path)) return undeclared(file.path);
  }
  for (const auto& file : collection_.skipped) {
    if (file.reason != "too_large")
      return Rejection(Reason::not_regular_file, file.path + " is a link, folder or special file");
  }
  for (const auto& file : collection_.files) {
    if (file.bytes > profile_.files.at(file.path)) return too_large(file.path);
  }
  if (!collection_.skipped.empty()) return too_large(collection_.skipped[0].path);
  for (const auto& [name, most] : profile_.files) {
    if (!digests_.contains(name))
      return Rejection(Reason::missing_file, "the job did not write /outputs/" + name);
  }
  return {};
}

OrRejection<std::vector<Table>> Inspection::parse() const {
  const auto run = run_inspector("result");
  auto answer = run ? parse_answer(run->answer) : run.error();
  if (!answer) return Rejection(Reason::inspector_failed, answer.error().message);
  if (!answer->reason.empty()) {
    // Only a reason for quarantine, from our own table, may reach the agent.
    const auto reason = find_named(reasons, answer->reason);
    const bool is_fitting = reason && end_state_of(*reason) == State::quarantined;
    return Rejection(is_fitting ? *reason : Reason::inspector_failed, answer->detail);
  }
  Digests parsed;
  for (const Table& table : answer->tables) parsed[table.file] = table.sha256;
  if (parsed != digests_)
    return Rejection(Reason::snapshot_changed, "the inspector read other bytes than were collected");
  return std::move(answer->tables);
}

OrRejection<> Inspection::run_checker(const Checker& checker, const std::string& role, Reason refused,
                                      Reason failed) const {
  JailSpec spec = offline_jail(checker.command, checker.time);
  for (const std::string& file : checker.files)
    spec.shares.push_back({file, "/check/" + file.substr(file.rfind('/') + 1)});
  for (const std::string& path : checker.read) spec.shares.push_back({path});
  const auto plan = Plan::make(std::move(spec));
  if (!plan) return Rejection(failed, plan.error().message);
  std::string output;
  const Report report =
      jailer_.run(*plan, {.output = capture_into(output), .merged = true}, cancellation_).report;
  if (report.exit_code == 0) return {};
  return Rejection(report.exit_code == 1 ? refused : failed,
                   role + ": " + how_it_ended(report) + "\n" + output);
}

OrRejection<> Inspection::check_unchanged() const {
  for (const auto& [name, digest] : digests_) {
    const auto found = hash_file(quarantine_ + "/" + name);
    if (!found || *found != digest)
      return Rejection(Reason::snapshot_changed, name + " changed in quarantine");
  }
  return {};
}

OrRejection<std::string> Inspection::judge() const {
  RETURN_IF_ERROR(check_names());
  ASSIGN_OR_RETURN(const std::vector<Table> tables, parse());
  std::vector<std::string> passed{"declared files", "schema", "no formula or active content"};
  if (profile_.validator) {
    RETURN_IF_ERROR(
        run_checker(*profile_.validator, "validator", Reason::validator_refused, Reason::validator_failed));
    passed.emplace_back("validator");
  }
  if (profile_.scanner) {
    RETURN_IF_ERROR(
        run_checker(*profile_.scanner, "scanner", Reason::scanner_refused, Reason::scanner_failed));
    passed.emplace_back("scanner");
  }
  RETURN_IF_ERROR(check_unchanged());
  return render_page(job_, tables, passed);
}

}  // namespace sallyport::runner::jobs
