#include "sandbox-runner/files/watch.hpp"

#include <poll.h>
#include <sys/inotify.h>

#include <array>

#include "sandbox-runner/files/durable.hpp"
#include "sandbox-runner/system/cancellation.hpp"
#include "sandbox-runner/system/os.hpp"

namespace sallyport::runner {

std::jthread watch_descriptor(base::Fd events, std::function<void()> on_event) {
  return std::jthread([events = std::move(events), on_event = std::move(on_event),
                       end = std::make_unique<Cancellation>()](const std::stop_token& stop) {
    const std::stop_callback wake(stop, [&] { end->request(); });
    std::array<pollfd, 2> sources{{{events.get(), POLLIN}, {end->fd(), POLLIN}}};
    std::array<char, 4096> discarded;
    while (!stop.stop_requested()) {
      ::poll(sources.data(), sources.size(), -1);
      if (::read(events.get(), discarded.data(), discarded.size()) > 0) on_event();
    }
  });
}

base::Result<std::jthread> watch_files(const std::vector<std::string>& paths,
                                       std::function<void()> on_change) {
  base::Fd events(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  if (!events) return cannot("watch files (see fs.inotify.max_user_instances)");
  for (const std::string& path : paths) {
    if (::inotify_add_watch(events.get(), path.c_str(), IN_MODIFY | IN_CLOSE_WRITE) < 0)
      return file_error("watch", path);
  }
  return watch_descriptor(std::move(events), std::move(on_change));
}

}  // namespace sallyport::runner
