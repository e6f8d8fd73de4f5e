#include "sandbox-runner/jail/streams.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

namespace sallyport::runner {
namespace {

/// Reading our terminal from the background would stop the runner.
bool is_in_background(int fd) {
  const pid_t foreground = ::tcgetpgrp(fd);
  return foreground > 0 && foreground != ::getpgrp();
}

}  // namespace

Sink capture_into(std::string& text) {
  return [&text](std::string_view piece) {
    text += piece;
    return true;
  };
}

StreamRelay::StreamRelay(const Streams& streams, uid_t uid, gid_t gid)
    : streams_(streams), input_(make_pipe()), output_(make_pipe()), errors_(make_pipe()) {
  // Opening /dev/stdout checks who owns the pipe.
  for (const FdPair* pipe : {&input_, &output_, &errors_})
    must(::fchown(pipe->first.get(), uid, gid), "give the job its pipes");
  must(::fcntl(input_.second.get(), F_SETFL, O_NONBLOCK), "prepare the job's input");
  if (streams.input < 0) input_.second.reset();
}

std::array<int, 3> StreamRelay::job_ends() const {
  return {input_.first.get(), output_.second.get(), (streams_.merged ? output_ : errors_).second.get()};
}

// We keep the reading end of the input, so that feeding a dead job raises no SIGPIPE.
void StreamRelay::close_job_ends() {
  output_.second.reset();
  errors_.second.reset();
}

bool StreamRelay::run(int ended, std::uint64_t max_bytes) {
  while (ended >= 0 || output_.first || errors_.first) {
    const bool wants_input = ended >= 0 && input_.second && pending_input_.empty();
    const bool must_wait = wants_input && is_in_background(streams_.input);
    std::array<pollfd, 5> events{{{ended, POLLIN},
                                  {output_.first.get(), POLLIN},
                                  {errors_.first.get(), POLLIN},
                                  {wants_input && !must_wait ? streams_.input : -1, POLLIN},
                                  {pending_input_.empty() ? -1 : input_.second.get(), POLLOUT}}};
    must(TEMP_FAILURE_RETRY(::poll(events.data(), events.size(), must_wait ? 200 : -1)),
         "wait for the job's output");
    if (events[0].revents != 0) ended = -1;
    if (events[1].revents != 0 && !pass_output(output_.first, streams_.output, max_bytes)) return false;
    if (events[2].revents != 0 && !pass_output(errors_.first, streams_.errors, max_bytes)) return false;
    if (events[3].revents != 0 && !is_in_background(streams_.input)) read_input();
    if (events[4].revents != 0) write_input();
  }
  give_back_input();
  return true;
}

bool StreamRelay::pass_output(base::Fd& pipe, const Sink& sink, std::uint64_t max_bytes) {
  auto& buffer = *buffer_;
  const std::size_t size =
      must(TEMP_FAILURE_RETRY(::read(pipe.get(), buffer.data(), buffer.size())), "read the job's output");
  const std::size_t kept = std::min<std::uint64_t>(size, max_bytes - bytes_);
  bytes_ += kept;
  if (size == 0 || (sink && kept > 0 && !sink({buffer.data(), kept}))) pipe.reset();
  return kept == size;
}

void StreamRelay::read_input() {
  auto& buffer = *buffer_;
  const ssize_t size = ::read(streams_.input, buffer.data(), buffer.size());
  if (size > 0) {
    pending_input_.assign(buffer.data(), size);
  } else if (size == 0 || (errno != EINTR && errno != EAGAIN)) {
    input_.second.reset();
  }
}

void StreamRelay::write_input() {
  const ssize_t size = ::write(input_.second.get(), pending_input_.data(), pending_input_.size());
  if (size > 0) pending_input_.erase(0, size);
}

/// In `while read line; do sallyport-runner run ...; done <file`, the lines that the job left are the loop's.
void StreamRelay::give_back_input() const {
  int unread = 0;
  const off_t position = streams_.input < 0 ? -1 : ::lseek(streams_.input, 0, SEEK_CUR);
  if (position <= 0 || ::ioctl(input_.first.get(), FIONREAD, &unread) < 0) return;
  ::lseek(streams_.input, position - unread - static_cast<off_t>(pending_input_.size()), SEEK_SET);
}

}  // namespace sallyport::runner
