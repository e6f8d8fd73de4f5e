#pragma once

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>

/// The reason codes of docs/jobs.md.
namespace sallyport::runner {

/// Thrown when a request is turned down. The caller may read the message; `detail` is for the operator alone.
struct Refused : std::runtime_error {
  Refused(std::string_view code, const std::string& message, std::string operator_detail = "")
      : std::runtime_error(message), reason(code), detail(std::move(operator_detail)) {}

  std::string reason;
  std::string detail;
};

struct RefusalKind {
  std::string_view reason;
  int http_status;
};

inline constexpr auto refusal_kinds = std::to_array<RefusalKind>({
    {"bad_request", 400},
    {"unauthenticated", 401},
    {"unknown_profile", 403},
    {"profile_not_allowed", 403},
    {"recipient_not_allowed", 403},
    {"input_not_available", 403},
    {"classification_too_low", 403},
    {"network_not_allowed", 403},
    {"not_found", 404},
    {"method_not_allowed", 405},
    {"idempotency_conflict", 409},
    {"workflow_profile_differs", 409},
    {"retry_budget_exhausted", 409},
    {"link_expired", 410},
    {"request_too_large", 413},
    {"input_unreadable", 422},
    {"caller_budget_exhausted", 429},
    {"rate_limited", 429},
    {"result_damaged", 500},
    {"queue_full", 503},
    {"profile_changed", 503},
    {"environment_mismatch", 503},
    {"host_not_qualified", 503},
    {"storage_failed", 503},
    {"unavailable", 503},
});

/// How a job ended. An empty reason means that it was released.
struct Ending {
  std::string_view state;
  std::string_view reason;
};

inline constexpr auto endings = std::to_array<Ending>({
    {"released", ""},
    {"cancelled", "cancelled"},
    {"cancelled", "interrupted"},
    {"rejected", "bad_input"},
    {"rejected", "job_failed"},
    {"rejected", "missing_package"},
    {"rejected", "wall_time"},
    {"rejected", "cpu_time"},
    {"rejected", "memory"},
    {"rejected", "log_bytes"},
    {"rejected", "setup_failed"},
    {"rejected", "environment_mismatch"},
    {"rejected", "no_longer_allowed"},
    {"rejected", "cpu_budget_exhausted"},
    {"rejected", "storage_failed"},
    {"rejected", "abandoned"},
    {"quarantined", "undeclared_file"},
    {"quarantined", "missing_file"},
    {"quarantined", "not_regular_file"},
    {"quarantined", "file_too_large"},
    {"quarantined", "malformed"},
    {"quarantined", "schema_violation"},
    {"quarantined", "too_many_rows"},
    {"quarantined", "duplicate_key"},
    {"quarantined", "unknown_id"},
    {"quarantined", "formula"},
    {"quarantined", "active_content"},
    {"quarantined", "inspector_failed"},
    {"quarantined", "validator_refused"},
    {"quarantined", "validator_failed"},
    {"quarantined", "scanner_refused"},
    {"quarantined", "scanner_failed"},
    {"quarantined", "snapshot_changed"},
    {"quarantined", "recipient_revoked"},
});

/// Null for a code that is not in the table.
constexpr const Ending* find_ending(std::string_view reason) {
  for (const Ending& ending : endings) {
    if (ending.reason == reason) return &ending;
  }
  return nullptr;
}

/// Thrown to end a job short of release.
struct Stop : std::runtime_error {
  /// `detail` may hold the job's own text, so it is as classified as the job.
  explicit Stop(std::string_view code, const std::string& detail = "")
      : std::runtime_error(detail), reason(code) {}

  std::string reason;
};

}  // namespace sallyport::runner
