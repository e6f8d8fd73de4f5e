#include "proxy/tls/inspection_ca.hpp"

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include <filesystem>
#include <vector>

#include "base/crypto.hpp"
#include "base/fd.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "proxy/tls/contexts.hpp"

namespace sallyport::proxy {
namespace {

using base::printable;
using Extensions = std::vector<std::pair<int, std::string>>;

constexpr long day = 24 * 3600;
constexpr long ca_lifetime = 1825 * day;
constexpr long leaf_lifetime = 7 * day;
constexpr auto leaf_reuse = std::chrono::hours(24);

OpenSsl<EVP_PKEY> make_key() {
  return OpenSsl<EVP_PKEY>(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
}

/// With no `issuer`, the certificate signs itself. Key identifiers are added, which strict clients insist on.
OpenSsl<X509> sign(const std::string& name, EVP_PKEY* key, long lifetime, Extensions extensions, X509* issuer,
                   EVP_PKEY* issuer_key) {
  OpenSsl<X509> owner(X509_new());
  X509* const made = owner.get();
  std::uint64_t serial = 0;
  if (made == nullptr || key == nullptr ||
      RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) != 1)
    return nullptr;
  if (issuer == nullptr) issuer = made;
  bool good =
      X509_set_version(made, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial | 1) == 1 &&
      X509_gmtime_adj(X509_getm_notBefore(made), -day) != nullptr &&  // for clients whose clock is behind
      X509_gmtime_adj(X509_getm_notAfter(made), lifetime) != nullptr &&
      X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_UTF8,
                                 reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) == 1 &&
      X509_set_issuer_name(made, X509_get_subject_name(issuer)) == 1 && X509_set_pubkey(made, key) == 1;

  extensions.emplace_back(NID_subject_key_identifier, "hash");
  extensions.emplace_back(NID_authority_key_identifier, "keyid:always");
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, made, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    X509_EXTENSION* const extension = X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str());
    good = good && extension != nullptr && X509_add_ext(made, extension, -1) == 1;
    X509_EXTENSION_free(extension);
  }
  if (!good || X509_sign(made, issuer_key, EVP_sha256()) <= 0) return nullptr;
  return owner;
}

template <typename Write>
std::string to_pem(Write write) {
  const OpenSsl<BIO> memory(BIO_new(BIO_s_mem()));
  if (!memory || write(memory.get()) != 1) throw std::bad_alloc();
  char* text = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

base::Status write_new_file(const std::string& path, std::string_view text, mode_t mode) {
  const base::Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file || !base::write_all(file.get(), text) || ::fsync(file.get()) != 0)
    return base::system_error("cannot write " + printable(path));
  return {};
}

}  // namespace

InspectionCa::Made InspectionCa::generate(std::span<const policy::Host> permitted) {
  Extensions extensions{{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                        {NID_key_usage, "critical,keyCertSign,cRLSign"}};
  if (!permitted.empty()) {
    // A kind of name that the constraints do not mention would be left unconstrained.
    std::string constraints = "critical,excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::";
    for (const policy::Host& domain : permitted) constraints += ",permitted;DNS:" + domain.text();
    extensions.emplace_back(NID_name_constraints, constraints);
  }
  OpenSsl<EVP_PKEY> key = make_key();
  OpenSsl<X509> certificate = sign("Sallyport inspection CA " + base::random_hex(4), key.get(), ca_lifetime,
                                   extensions, nullptr, key.get());
  if (!certificate) return openssl_error("cannot make a CA certificate");
  return assemble(std::move(certificate), std::move(key));
}

InspectionCa::Made InspectionCa::load(const std::string& folder) {
  const std::string certificate_path = folder + "/ca.pem";
  const std::string key_path = folder + "/ca-key.pem";
  OpenSsl<BIO> file(BIO_new_file(certificate_path.c_str(), "r"));
  OpenSsl<X509> certificate(file ? PEM_read_bio_X509(file.get(), nullptr, nullptr, nullptr) : nullptr);
  if (!certificate) {
    return base::Error{openssl_error("cannot read " + printable(certificate_path)).message +
                       "; 'sallyport ca init' makes a CA"};
  }
  file.reset(BIO_new_file(key_path.c_str(), "r"));
  const auto no_password = [](char*, int, int, void*) { return 0; };
  OpenSsl<EVP_PKEY> key(file ? PEM_read_bio_PrivateKey(file.get(), nullptr, no_password, nullptr) : nullptr);
  if (!key || X509_check_private_key(certificate.get(), key.get()) != 1)
    return openssl_error("cannot use " + printable(key_path));

  struct stat status{};
  if (::stat(key_path.c_str(), &status) != 0 || (status.st_mode & S_IRWXO) != 0) {
    return base::Error{printable(key_path) + " is open to every user of this machine; chmod 600 it"};
  }
  if (X509_check_ca(certificate.get()) != 1 ||
      X509_cmp_current_time(X509_get0_notAfter(certificate.get())) <= 0) {
    return base::Error{printable(certificate_path) +
                       " is not a CA certificate, or has expired; 'sallyport ca init' makes one"};
  }
  return assemble(std::move(certificate), std::move(key));
}

InspectionCa::Made InspectionCa::assemble(OpenSsl<X509> certificate, OpenSsl<EVP_PKEY> key) {
  auto ca = std::make_unique<InspectionCa>();
  ca->certificate_ = std::move(certificate);
  ca->key_ = std::move(key);
  ca->leaf_key_ = make_key();
  ca->context_ = make_server_context(Alpn::http1_and_2);
  // An intermediate has to be sent along, since clients know only its root.
  const bool is_root = X509_self_signed(ca->certificate_.get(), 0) == 1;
  if (!ca->context_ ||
      (!is_root && SSL_CTX_add_extra_chain_cert(ca->context_.get(), X509_dup(ca->certificate_.get())) != 1) ||
      !ca->mint(*policy::Host::parse("probe.invalid"))) {
    return openssl_error("the inspection CA cannot sign certificates");
  }
  SSL_CTX_set_mode(ca->context_.get(), SSL_MODE_NO_AUTO_CHAIN);
  return ca;
}

base::Status InspectionCa::save(const std::string& folder) const {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return base::system_error("cannot create " + printable(folder), error.value());
  if (std::filesystem::exists(folder + "/ca.pem", error) ||
      std::filesystem::exists(folder + "/ca-key.pem", error)) {
    return base::Error{printable(folder) +
                       " already holds a CA, which clients may trust; choose another folder"};
  }
  const std::string key = to_pem([&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, key_.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  if (base::Status written = write_new_file(folder + "/ca-key.pem", key, 0600); !written) return written;
  return write_new_file(folder + "/ca.pem", certificate_pem(), 0644);
}

std::string InspectionCa::certificate_pem() const {
  return to_pem([&](BIO* out) { return PEM_write_bio_X509(out, certificate_.get()); });
}

OpenSsl<X509> InspectionCa::mint(const policy::Host& host) const {
  // Clients go by the alternative name; a common name has room for only 64 characters.
  return sign(host.text().size() <= 64 ? host.text() : "Sallyport inspection", leaf_key_.get(), leaf_lifetime,
              {{NID_basic_constraints, "critical,CA:FALSE"},
               {NID_key_usage, "critical,digitalSignature"},
               {NID_ext_key_usage, "serverAuth"},
               {NID_subject_alt_name, (host.address() ? "IP:" : "DNS:") + host.text()}},
              certificate_.get(), key_.get());
}

OpenSsl<SSL> InspectionCa::session_for(const policy::Host& host) {
  const auto now = std::chrono::steady_clock::now();
  std::shared_ptr<X509> leaf = leaves_.find(host.text(), now);
  if (!leaf) {
    leaf = mint(host);
    if (!leaf) return nullptr;
    leaves_.insert(host.text(), leaf, now + leaf_reuse);
  }
  OpenSsl<SSL> session(SSL_new(context_.get()));
  if (!session || SSL_use_cert_and_key(session.get(), leaf.get(), leaf_key_.get(), nullptr, 1) != 1)
    return nullptr;
  SSL_set_accept_state(session.get());
  return session;
}

}  // namespace sallyport::proxy
