#include "sandbox-runner/jail/jail_state.hpp"

#include <sys/wait.h>

#include <csignal>

#include "sandbox-runner/jail/init_process.hpp"

namespace sallyport::runner {
namespace {

constexpr ExitStatus killed{.signal = SIGKILL};

std::optional<ExitStatus> parse_wait_status(int status) {
  if (WIFEXITED(status)) return ExitStatus{.code = WEXITSTATUS(status)};
  if (WIFSIGNALED(status) && WTERMSIG(status) < NSIG) return ExitStatus{.signal = WTERMSIG(status)};
  return std::nullopt;
}

}  // namespace

base::Result<JailState::Registration> JailState::add_process(bool ends_jail, base::Fd notifier) {
  if (ending_) return base::Error{"the jail has ended"};
  Running& process = running_[++last_id_];
  process.ends_jail = ends_jail;
  process.notifier = std::move(notifier);
  return Registration{last_id_, process.status.get_future().share()};
}

void JailState::abandon_process(protocol::ProcessId id) {
  if (auto process = running_.extract(id)) process.mapped().status.set_value(killed);
}

void JailState::abandon_processes() {
  while (!running_.empty()) abandon_process(running_.begin()->first);
}

void JailState::on_packet(std::string_view bytes) {
  const auto event = protocol::decode<protocol::Event>(bytes);
  if (!event || !apply(*event)) fail(cannot("understand the jail's init", EBADMSG));
}

bool JailState::apply(const protocol::Event& event) {
  if (const auto* failure = std::get_if<protocol::Failed>(&event)) {
    fail(to_error(*failure));
    return true;
  }
  if (!ready_) {
    ready_ = std::holds_alternative<protocol::Ready>(event);
    return ready_;
  }
  if (const auto* exited = std::get_if<protocol::Exited>(&event)) return on_exited(*exited);
  if (reached_process_limit_ || !std::holds_alternative<protocol::ProcessLimitReached>(event)) return false;
  reached_process_limit_ = true;
  return true;
}

bool JailState::on_exited(const protocol::Exited& event) {
  const auto process = running_.find(event.id);
  const auto status = parse_wait_status(event.wait_status);
  if (process == running_.end() || !status) return false;
  if (process->second.ends_jail && !ending_)
    ending_ = {status->code ? Outcome::exited : Outcome::signalled, *status};
  process->second.status.set_value(*status);
  running_.erase(process);
  return true;
}

void JailState::end(Outcome outcome) {
  if (!ending_) ending_ = {outcome};
}

void JailState::fail(const base::Error& error) {
  if (!ending_) ending_ = {ready_ ? Outcome::jail_failed : Outcome::setup_failed, {}, error.message};
}

void JailState::on_init_killed() {
  if (!ready_) fail({"the jail's init was killed during set-up"});
  if (!ending_) ending_ = {Outcome::signalled, killed};
}

}  // namespace sallyport::runner
