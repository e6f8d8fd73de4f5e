#include "proxy/tls/tls_transport.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace sallyport::proxy {
namespace {

using policy::Reason;

/// TLS over any transport, which may itself be TLS: an inspected tunnel can arrive on the TLS listener.
class TlsTransport final : public Transport {
 public:
  TlsTransport(OpenSsl<SSL> session, std::unique_ptr<Transport> below, std::string already_read)
      : below_(std::move(below)), already_read_(std::move(already_read)), session_(std::move(session)) {
    BIO* const bio = BIO_new(bio_method());
    if (bio == nullptr) throw std::bad_alloc();
    BIO_set_data(bio, this);
    BIO_set_init(bio, 1);
    SSL_set_bio(session_.get(), bio, bio);
  }

  SSL* session() { return session_.get(); }
  Io handshake() { return outcome(SSL_do_handshake(session()), 0); }

  Io read(std::span<char> space) override {
    // A record at a time would mean a write at a time further on.
    std::size_t total = 0;
    while (total < space.size() && over_ == Io::done) {
      if (!SSL_has_pending(session()) && already_read_.empty() && plain_below() && !socket().may_have_input())
        break;
      std::size_t count = 0;
      const int result = SSL_read_ex(session(), space.data() + total, space.size() - total, &count);
      const Io step = outcome(result, count);
      if (step.status == Io::blocked) break;
      over_ = step.status;
      total += step.bytes;
    }
    if (total > 0) return {Io::done, total};
    ERR_clear_error();
    return {over_ == Io::done ? Io::blocked : over_};
  }

  Io write(std::string_view bytes) override {
    std::size_t count = 0;
    const int result = SSL_write_ex(session(), bytes.data(), bytes.size(), &count);
    const Io step = outcome(result, count);
    if (step.status == Io::failed) ERR_clear_error();
    return step;
  }

  Io finish_writing() override {
    const int result = SSL_shutdown(session());
    if (result < 0 && outcome(result, 0).status == Io::blocked) return {Io::blocked};
    ERR_clear_error();
    return below_->finish_writing();
  }

  bool ended_without_alert() const override { return below_status_ == Io::ended; }
  Socket& socket() override { return below_->socket(); }

 private:
  bool plain_below() { return below_.get() == &socket(); }

  Io outcome(int result, std::size_t count) {
    if (result > 0) return {Io::done, count};
    // SSL_get_error would believe an error that another connection left in this thread's queue.
    if (SSL_want_read(session()) || SSL_want_write(session())) {
      if (below_status_ == Io::blocked) return {Io::blocked};
    }
    const bool closed = (SSL_get_shutdown(session()) & SSL_RECEIVED_SHUTDOWN) != 0 && ERR_peek_error() == 0;
    return {closed ? Io::ended : Io::failed};
  }

  Io read_below(std::span<char> space) {
    if (already_read_.empty()) return below_->read(space);
    const std::size_t count = already_read_.copy(space.data(), space.size());
    already_read_ = already_read_.substr(count);
    return {Io::done, count};
  }

  static TlsTransport& owner(BIO* bio) { return *static_cast<TlsTransport*>(BIO_get_data(bio)); }

  static int report(BIO* bio, Io io, int direction, std::size_t* count) {
    owner(bio).below_status_ = io.status;
    BIO_clear_retry_flags(bio);
    if (io.status == Io::blocked) BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
    *count = io.bytes;
    return io.status == Io::done ? 1 : 0;
  }

  static const BIO_METHOD* bio_method() {
    static const BIO_METHOD* const method = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream");
      BIO_meth_set_read_ex(made, [](BIO* bio, char* data, std::size_t size, std::size_t* count) {
        return report(bio, owner(bio).read_below({data, size}), BIO_FLAGS_READ, count);
      });
      BIO_meth_set_write_ex(made, [](BIO* bio, const char* data, std::size_t size, std::size_t* count) {
        return report(bio, owner(bio).below_->write({data, size}), BIO_FLAGS_WRITE, count);
      });
      BIO_meth_set_ctrl(made, [](BIO* bio, int command, long, void*) -> long {
        return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && owner(bio).below_status_ == Io::ended)
                   ? 1
                   : 0;
      });
      return made;
    }();
    return method;
  }

  std::unique_ptr<Transport> below_;
  std::string already_read_;
  OpenSsl<SSL> session_;
  Io::Status below_status_ = Io::done;
  /// An end or failure that came behind data, and is reported after it.
  Io::Status over_ = Io::done;
};

Failure handshake_failure(const SSL* session) {
  const bool alert = ERR_GET_REASON(ERR_peek_error()) >= SSL_AD_REASON_OFFSET;
  std::string message = openssl_error("the TLS handshake failed").message;
  const long verdict = SSL_get_verify_result(session);
  if (verdict == X509_V_OK)
    return failure(Reason::tls_failed, std::move(message), alert ? "tls_alert_received" : "");
  return failure(Reason::tls_failed,
                 std::string("the certificate was refused: ") + X509_verify_cert_error_string(verdict),
                 "tls_certificate_error");
}

}  // namespace

Awaitable<Result<SSL*>> start_tls(Connection& connection, OpenSsl<SSL> session, Waiter& waiter,
                                  TimePoint deadline) {
  if (!session) co_return failure(Reason::tls_failed, openssl_error("cannot start TLS").message);
  TlsTransport& tls = connection.add_layer([&](std::unique_ptr<Transport> below, std::string already_read) {
    return std::make_unique<TlsTransport>(std::move(session), std::move(below), std::move(already_read));
  });
  Io::Status status = tls.handshake().status;
  for (; status == Io::blocked; status = tls.handshake().status) {
    const bool in_time = co_await waiter.wait(deadline);
    if (!in_time) co_return waiter.failure("the TLS handshake did not finish in time");
  }
  if (status != Io::done) co_return handshake_failure(tls.session());
  // A client's last message gets no answer that could carry the acknowledgement.
  if (SSL_is_server(tls.session()) != 0) connection.socket().acknowledge_now();
  co_return tls.session();
}

}  // namespace sallyport::proxy
