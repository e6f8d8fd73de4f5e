#pragma once

#include <boost/intrusive/list.hpp>
#include <unordered_map>

#include "proxy/io/clock.hpp"
#include "proxy/io/tenant.hpp"

namespace boost::asio {
class io_context;
}

namespace sallyport::proxy {

/// Shares one event loop's time between tenants.
///
/// Asio runs handlers in the order of their events, so a tenant with a thousand busy connections would get a
/// thousand turns for another's one. Here each run is timed. A tenant that has used up a slice goes to the
/// back of the event loop, and its connections queue behind one another.
class Scheduler {
 public:
  static constexpr auto slice = std::chrono::microseconds(500);

  class Runnable
      : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    virtual ~Runnable() = default;
    /// It may destroy this.
    virtual void run() = 0;
    TenantId tenant() const { return tenant_; }

   private:
    friend class Scheduler;

    TenantId tenant_ = no_tenant;
  };

  using ClockFunction = TimePoint (*)();

  explicit Scheduler(boost::asio::io_context& context, ClockFunction clock = Clock::now)
      : context_(context), clock_(clock) {}

  /// Runs it before returning if nothing else is running and its tenant has time left, or else in its turn.
  void dispatch(Runnable& runnable);
  /// Runs it in its turn, and never before returning.
  void post(Runnable& runnable);
  /// If it is running, that whole run is charged to the new tenant.
  void assign(Runnable& runnable, TenantId tenant);

  /// Whether what is running should let others run.
  bool slice_is_over() const;
  /// Frees the queues that are empty, since tenants come and go.
  void forget_idle_tenants();

  boost::asio::io_context& context() const { return context_; }

 private:
  struct Queue {
    boost::intrusive::list<Runnable, boost::intrusive::constant_time_size<false>> waiting;
    Clock::duration spent{0};
    /// Whether the event loop is going to serve it.
    bool posted = false;
  };

  void run(Runnable& runnable, Queue& queue);
  void post(Queue& queue);
  void serve(Queue& queue);

  boost::asio::io_context& context_;
  ClockFunction clock_;
  std::unordered_map<TenantId, Queue> queues_;
  const Runnable* running_ = nullptr;
  Queue* charged_ = nullptr;
  TimePoint started_;
};

}  // namespace sallyport::proxy
