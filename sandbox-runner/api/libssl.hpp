#pragma once

#include <dlfcn.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "sandbox-runner/system/os.hpp"

namespace sallyport::runner {

/// The system's libssl, loaded only when the API serves TLS. Linked in, it would slow the start of every
/// jail.
class Libssl {
 public:
  /// Throws a Failure.
  static const Libssl& get() {
    static const Libssl loaded;
    return loaded;
  }

 private:
  void* find(const char* name) const {
    void* function = library_ == nullptr ? nullptr : ::dlsym(library_, name);
    if (function == nullptr) throw Failure("TLS needs OpenSSL 3's libssl.so.3, which cannot be loaded");
    return function;
  }

  void* library_ = ::dlopen("libssl.so.3", RTLD_NOW);

 public:
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared.
#define SALLYPORT_LOAD(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(find(#name))
  SALLYPORT_LOAD(ERR_peek_last_error);
  SALLYPORT_LOAD(ERR_reason_error_string);
  SALLYPORT_LOAD(SSL_CTX_check_private_key);
  SALLYPORT_LOAD(SSL_CTX_ctrl);
  SALLYPORT_LOAD(SSL_CTX_free);
  SALLYPORT_LOAD(SSL_CTX_new);
  SALLYPORT_LOAD(SSL_CTX_use_PrivateKey_file);
  SALLYPORT_LOAD(SSL_CTX_use_certificate_chain_file);
  SALLYPORT_LOAD(SSL_free);
  SALLYPORT_LOAD(SSL_get_error);
  SALLYPORT_LOAD(SSL_new);
  SALLYPORT_LOAD(SSL_read);
  SALLYPORT_LOAD(SSL_set_accept_state);
  SALLYPORT_LOAD(SSL_set_fd);
  SALLYPORT_LOAD(SSL_shutdown);
  SALLYPORT_LOAD(SSL_write);
  SALLYPORT_LOAD(TLS_server_method);
#undef SALLYPORT_LOAD
};

}  // namespace sallyport::runner
