#include "proxy/forward/exchange.hpp"

#include "proxy/forward/bodies.hpp"
#include "proxy/forward/headers.hpp"
#include "proxy/forward/relay.hpp"

namespace sallyport::proxy {
namespace {

using http::Framing;
using policy::Reason;
using Kind = policy::Request::Kind;

/// A client that has closed its side is nearly always gone. The few that still listen get this long, in ms.
constexpr std::uint64_t half_closed_idle_time = 3'000;
constexpr unsigned most_interim_responses = 100;

bool is_idempotent(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "PUT" ||
         method == "DELETE" || method == "TRACE";
}

/// The method that clients go on with, by the Fetch standard.
std::string method_after(int status, const std::string& method) {
  const bool becomes_get =
      (status == 303 && method != "HEAD") || ((status == 301 || status == 302) && method == "POST");
  return becomes_get ? "GET" : method;
}

class Exchange {
 public:
  Exchange(Client& client, Passage& passage, const http::RequestHead& head)
      : client_(client), passage_(passage), head_(head), upload_(passage, head.framing()) {}

  Task<Next> run(policy::Url url) {
    const Kind kind = head_.asks_for_websocket() ? Kind::websocket : Kind::http;
    if (client_.pool_owner == 0 && authenticates_connection(head_)) client_.pool_owner = passage_.id();
    bool again = passage_.admit({std::move(url), std::string(head_.method()), kind}) && upload_.fits();
    if (again) again = co_await passage_.locate();
    while (again) {
      again = co_await get_response();
      again = again && is_redirect_to_judge();
      if (again) again = co_await handle_redirect();
    }
    if (passage_.failed()) co_return refusal();
    Task<Next> rest = response_.status() == 101 ? switch_protocols() : pass_on_response();
    co_return co_await rest;
  }

 private:
  Peer& origin() { return upstream_->peer; }

  Next next_if_all_is_well() const {
    if (!upload_.received()) return Next::linger;
    if (head_.keeps_alive() && !client_.worker.draining()) return Next::keep;
    return head_.keeps_alive() || !client_.peer.input().empty() ? Next::linger : Next::close;
  }

  Next refusal() { return refuse(client_, passage_, &head_, next_if_all_is_well()); }

  /// Notices a client that has left. A pipelined request just waits its turn.
  void watch_client() {
    Peer& peer = client_.peer;
    if (upload_.received() && peer.input().empty() && peer.fill()) last_moved_ = Clock::now();
    if (peer.input_failed() || peer.output_failed()) passage_.fail(Reason::client_closed);
  }

  Waiter::Awaitable next_round(bool moved) {
    if (moved) last_moved_ = Clock::now();
    const std::uint64_t idle_time = std::min(passage_.limits().idle_time,
                                             client_seems_gone() ? half_closed_idle_time : policy::unlimited);
    return client_.waiter.next_round(moved, std::min(passage_.deadline(), after(last_moved_, idle_time)));
  }

  bool client_seems_gone() const { return client_.peer.input_over() && client_.peer.flushed(); }

  void fail_after_wait() {
    passage_.fail(client_seems_gone() && !client_.waiter.interrupted() ? Reason::client_closed
                                                                       : client_.waiter.why());
  }

  /// Sends the request and reads the head of the final response.
  Task<bool> get_response() {
    const bool idempotent = is_idempotent(passage_.request().method);
    upstream_ = passage_.reuse(!idempotent || upload_.framing().has_content());
    while (true) {
      if (!upstream_) upstream_ = co_await passage_.connect();
      if (!upstream_ || !send_request()) co_return false;
      const std::uint64_t heard_before = passage_.bytes_down();
      http::HeadScanner scanner;
      while (true) {
        bool moved = upload_.pump(client_.peer, origin());
        moved |= client_.peer.flush();
        if (client_.peer.flushed()) moved |= read_origin(passage_, origin());
        if (!passage_.failed() && take_final_head(scanner)) co_return true;
        watch_client();
        if (passage_.failed()) co_return false;
        if (origin().input_over()) break;
        const bool in_time = co_await next_round(moved);
        if (!in_time) fail_after_wait();
        if (!in_time) co_return false;
      }
      // An origin may close an idle connection just as we use it.
      if (!upstream_->reused || !idempotent || !upload_.repeatable() ||
          passage_.bytes_down() != heard_before) {
        co_return passage_.fail(Reason::bad_response,
                                "the server closed the connection without a whole response");
      }
      upstream_.reset();
    }
  }

  bool send_request() {
    credential_ = passage_.credential();
    const Outgoing outgoing{passage_.request(),
                            passage_.grant(),
                            credential_.get(),
                            upload_.framing(),
                            passage_.limits().decoded_bytes != policy::unlimited,
                            left_origin_,
                            upload_.abandoned()};
    append_request_head(origin().output(), head_, outgoing);
    last_moved_ = Clock::now();
    return upload_.start(client_.peer, origin());
  }

  /// Passes on interim responses. True once `response_` is the final one.
  bool take_final_head(http::HeadScanner& scanner) {
    using enum http::HeadScanner::Status;
    for (auto status = scanner.scan(origin().input()); status != incomplete;
         status = scanner.scan(origin().input())) {
      if (status != complete)
        return passage_.fail(Reason::bad_response,
                             status == too_large ? "the head is too large" : "the answer is not HTTP");
      const base::Status parsed =
          response_.parse(origin().input().substr(0, scanner.size()), passage_.request().method);
      if (!parsed) return passage_.fail(Reason::bad_response, parsed.error().message);
      origin().consume(std::exchange(scanner, {}).size());
      if (credential_) credential_->mask(response_.text());
      if (response_.status() >= 200 || response_.status() == 101) return true;
      if (++interim_responses_ > most_interim_responses)
        return passage_.fail(Reason::bad_response, "there are too many interim responses");
      if (!head_.is_http_1_1()) continue;
      append_response_fields(client_.peer.output(), response_, {.drop_cookies = true, .drop_location = true});
      client_.peer.output() += "\r\n";
    }
    return false;
  }

  policy::RedirectMode redirect_mode() const {
    return client_.worker.services.settings.always_follow ? policy::RedirectMode::follow
                                                          : passage_.terms().redirects;
  }

  bool is_redirect_to_judge() const {
    return response_.status() / 100 == 3 && response_.find("location") &&
           redirect_mode() != policy::RedirectMode::pass;
  }

  /// True if the redirect is to be followed. Otherwise the passage has failed, or `location_` is allowed.
  Task<bool> handle_redirect() {
    const int status = response_.status();
    if (response_.count("location") > 1)
      co_return passage_.fail(Reason::redirect_denied, "the redirect has two Location fields");
    auto url = policy::Url::parse(response_.find("location").value_or(""), &passage_.request().url);
    if (!url)
      co_return passage_.fail(Reason::redirect_denied, "the Location is not a valid http or https URL");
    policy::Request request{*std::move(url), method_after(status, passage_.request().method),
                            passage_.request().kind};
    auto leg = co_await passage_.judge_redirect(status, std::move(request));
    if (!leg) co_return false;

    const bool drops_body = leg->request.method != passage_.request().method;
    const bool followable = (status >= 301 && status <= 303) || status == 307 || status == 308;
    if (redirect_mode() != policy::RedirectMode::follow || !followable ||
        !(drops_body || upload_.repeatable())) {
      location_ = leg->request.url.to_string();
      co_return false;
    }
    skip_body();
    if (drops_body) upload_.abandon();
    left_origin_ |= !leg->request.url.same_origin(passage_.request().url);
    co_return passage_.follow(status, std::move(leg)) && upload_.fits();
  }

  /// Lets go of the origin. Its connection is worth keeping only if the body is here already.
  void skip_body() {
    http::BodyDecoder decoder(response_.framing());
    std::string_view input = origin().input();
    while (!input.empty() && !decoder.done() && !decoder.failed()) decoder.take(input);
    origin().consume(origin().input().size() - input.size());
    if (decoder.done()) release_origin();
    upstream_.reset();
  }

  void release_origin() {
    // An origin that sends the omitted body after all must not thereby answer another client.
    const bool omits_body =
        passage_.request().method == "HEAD" || (response_.status() == 304 && response_.omitted_length());
    if (omits_body && client_.pool_owner == 0) client_.pool_owner = passage_.id();
    if (response_.keeps_alive() && upload_.finished()) passage_.release(std::move(upstream_));
  }

  void queue_head(const Framing& framing, Next next, bool without_body) {
    std::string& out = client_.peer.output();
    const bool judged = response_.status() / 100 == 3 &&
                        (!location_.empty() || redirect_mode() != policy::RedirectMode::pass);
    // Another origin's cookies would be stored under the name that the client asked for.
    append_response_fields(out, response_, {credential_ || left_origin_, judged, without_body});
    if (!location_.empty()) http::append_field(out, "Location", location_);
    if (redirect_mode() == policy::RedirectMode::follow)
      http::append_field(out, "Sallyport-Final-URL", passage_.request().url.to_string());
    const auto omitted = response_.omitted_length();
    http::append_framing_field(out, omitted ? Framing{Framing::length, *omitted} : framing);
    append_connection_field(out, next, head_.is_http_1_1());
    out += "\r\n";
    passage_.set_status(response_.status());
  }

  Task<Next> pass_on_response() {
    Peer& peer = client_.peer;
    Next next = next_if_all_is_well();
    // Nobody reads a redirect's note, so its type should not refuse it.
    if (!location_.empty() && passage_.terms().content_types && response_.framing().has_content()) {
      queue_head({Framing::length, 0}, next, true);
      skip_body();
      co_return next;
    }
    if (!body_is_acceptable(passage_, response_, credential_ != nullptr)) co_return refusal();

    Framing framing = response_.framing();
    if (framing.kind == Framing::chunked || framing.kind == Framing::until_close) {
      framing.kind = head_.is_http_1_1() ? Framing::chunked : Framing::until_close;
    }
    if (framing.kind == Framing::until_close && next == Next::keep) next = Next::close;
    const std::size_t queued_before = peer.output().size();
    queue_head(framing, next, false);
    Download download(passage_, response_, framing.kind, credential_);
    if (!download.take(origin(), peer)) {
      peer.output().resize(queued_before);
      co_return refusal();
    }

    // An origin that has said yes early may still want the rest of the upload.
    const bool upload_matters = response_.status() < 300 && response_.keeps_alive() && !head_.find("expect");
    while (!passage_.failed()) {
      bool moved = download.pump(origin(), peer);
      if (!passage_.failed()) moved |= upload_.pump(peer, origin());
      const bool uploading =
          upload_matters && !origin().output_failed() && !(upload_.finished() && origin().flushed());
      if (!passage_.failed() && download.received() && peer.flushed() && !peer.output_failed() &&
          !uploading) {
        release_origin();
        co_return next;
      }
      watch_client();
      const bool in_time = co_await next_round(moved || passage_.failed());
      if (!in_time) fail_after_wait();
    }
    co_return framing.kind == Framing::until_close ? Next::reset : Next::linger;
  }

  Task<Next> switch_protocols() {
    const bool websocket = base::equals_ignoring_case(response_.find("upgrade").value_or(""), "websocket");
    if (passage_.request().kind != Kind::websocket || !websocket) {
      passage_.fail(Reason::bad_response, "the server switched to a protocol that was not asked for");
      co_return refusal();
    }
    append_response_fields(client_.peer.output(), response_, {.drop_cookies = credential_ || left_origin_});
    client_.peer.output() += "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
    passage_.set_status(101);
    passage_.make_long_lived();
    co_return co_await relay(client_, passage_, origin(), credential_);
  }

  Client& client_;
  Passage& passage_;
  const http::RequestHead& head_;
  Upload upload_;
  std::unique_ptr<Upstream> upstream_;
  /// The one that was sent, which a reload does not change.
  std::shared_ptr<const Credential> credential_;
  http::ResponseHead response_;
  /// The judged target of a redirect that goes to the client.
  std::string location_;
  TimePoint last_moved_;
  unsigned interim_responses_ = 0;
  bool left_origin_ = false;
};

}  // namespace

Task<Next> exchange(Client& client, Passage& passage, const http::RequestHead& head, policy::Url url) {
  Exchange state(client, passage, head);
  co_return co_await state.run(std::move(url));
}

}  // namespace sallyport::proxy
