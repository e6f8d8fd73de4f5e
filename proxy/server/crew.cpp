#include "proxy/server/crew.hpp"

#include <future>

#include "proxy/forward/session.hpp"

namespace sallyport::proxy {
namespace {

std::future<void> submit(Worker& worker, std::function<void()> work) {
  const auto task = std::make_shared<std::packaged_task<void()>>(std::move(work));
  std::future<void> done = task->get_future();
  worker.loop.post([task] { (*task)(); });
  return done;
}

}  // namespace

Crew::Crew(Services& services, const SnapshotPtr& snapshot, std::size_t workers) : services_(services) {
  const std::size_t pool_capacity =
      std::clamp<std::size_t>(services.settings.max_connections / 4 / workers, 1, 1024);
  while (workers_.size() < workers) workers_.emplace_back(services, snapshot, pool_capacity);
  for (Worker& worker : workers_) threads_.emplace_back([&worker] { worker.run(); });
}

Crew::~Crew() {  // NOLINT(bugprone-exception-escape): only running out of memory can throw.
  post_to_all([](Worker& worker) { worker.stop(); });
  for (std::thread& thread : threads_) thread.join();
  // Late answers would be posted to loops that are about to go.
  services_.resolver.reset();
}

void Crew::post_to_all(const std::function<void(Worker&)>& work) {
  for (Worker& worker : workers_) worker.loop.post([work, &worker] { work(worker); });
}

void Crew::run_on_all(const std::function<void(Worker&)>& work) {
  std::vector<std::future<void>> results;
  results.reserve(workers_.size());
  for (Worker& worker : workers_) results.push_back(submit(worker, [&] { work(worker); }));
  for (const auto& result : results) result.wait();
}

void Crew::run_on_first(const std::function<void()>& work) {
  submit(first(), work).get();
}

std::unique_ptr<Acceptor> Crew::accept_on(base::Fd listener, bool tls, const std::shared_ptr<Job>& job) {
  return std::make_unique<Acceptor>(
      first().loop, std::move(listener),
      [this, tls, job](base::Fd socket, const base::Endpoint& from, bool last) {
        auto arrival = std::make_unique<Arrival>(Arrival{std::move(socket), from, tls, last, job,
                                                         Seat(services_.open_connections),
                                                         job ? Seat(job->connections) : Seat()});
        if (last) post_to_all([](Worker& worker) { worker.make_room(); });
        Worker& worker = last ? first() : workers_[next_++ % workers_.size()];
        if (&worker == &first()) {
          serve_connection(worker, std::move(arrival));
        } else {
          worker.loop.post([&worker, held = std::make_shared<std::unique_ptr<Arrival>>(std::move(arrival))] {
            serve_connection(worker, std::move(*held));
          });
        }
      });
}

}  // namespace sallyport::proxy
