#include "proxy/frontend/fetch.hpp"

#include "proxy/egress/http_transfer.hpp"
#include "proxy/egress/worker.hpp"

namespace sallyport::proxy {
namespace {

constexpr std::string_view request_text = "GET / HTTP/1.1\r\nUser-Agent: sallyport/" SALLYPORT_VERSION
                                          "\r\nAccept: */*\r\nAccept-Encoding: gzip, deflate\r\n\r\n";

/// A client with no body to send, which keeps the response.
class Collector final : public Downstream, private http::Stream {
 public:
  explicit Collector(Fetched& fetched) : fetched_(fetched) {}

  http::Stream& body() override { return *this; }
  bool takes_trailers() const override { return false; }
  Presence presence() override { return Presence::present; }

  void send_head(const http::OutgoingResponse& response) override {
    if (response.status < 200) return;
    fetched_.status = response.status;
    for (const http::FieldList::Entry& field : response.fields) {
      if (base::equals_ignoring_case(field.name, "content-type") && fetched_.content_type.empty())
        fetched_.content_type = field.value;
      if (base::equals_ignoring_case(field.name, "content-encoding") && !field.value.empty())
        coding_ = http::coding_named(field.value);
    }
  }

  /// Expands the body, whose decoded size the path has checked. False if the encoding shows it to be cut.
  bool decode() {
    if (coding_ == http::Coding::identity || fetched_.body.empty()) return true;
    const std::string encoded = std::exchange(fetched_.body, {});
    http::Inflater inflater(coding_);
    for (std::string_view rest = encoded; !rest.empty() || inflater.has_output();) {
      const auto block = inflater.step(rest);
      if (!block) return false;
      fetched_.body += *block;
    }
    return inflater.complete();
  }

 private:
  bool receive() override { return false; }
  std::string_view take_content() override { return {}; }
  Input input() const override { return Input::complete; }
  std::string_view trailers() const override { return {}; }
  void pace(const Tenant&, bool) override {}

  void send_content(std::string_view content) override { fetched_.body += content; }
  void send_end(const http::FieldList&, bool confirmed) override { fetched_.complete = confirmed; }
  bool flush() override { return false; }
  bool flushed() const override { return true; }
  bool output_failed() const override { return false; }

  Fetched& fetched_;
  http::Coding coding_ = http::Coding::identity;
};

}  // namespace

Awaitable<Fetched> fetch_url(Worker& worker, std::shared_ptr<Caller> caller, policy::Url url) {
  Slot slot(worker, std::move(caller), ConnectionPermit(worker.services, nullptr));
  co_await slot.waiter.yield();

  Fetched fetched;
  Transaction transaction(slot, "fetch");
  Collector collector(fetched);
  http::RequestHead head;
  if (!head.parse(request_text)) std::terminate();
  HttpTransfer transfer(transaction, head, collector, true);
  fetched.failure = co_await transfer.run(std::move(url));
  if (!fetched.failure && !collector.decode())
    fetched.failure = failure(policy::Reason::bad_response, "the body is cut short");
  transaction.fail(fetched.failure);
  fetched.would_deny = transaction.would_deny();
  fetched.hops.assign(transaction.hops().begin(), transaction.hops().end());
  co_return fetched;
}

}  // namespace sallyport::proxy
