#include "sandbox-runner/files/durable.hpp"

// As in base/crypto.cpp, EVP would bring all of OpenSSL into the program.
#define OPENSSL_SUPPRESS_DEPRECATED

#include <fcntl.h>
#include <openssl/sha.h>
#include <sys/stat.h>

#include <array>
#include <map>
#include <mutex>

#include "base/crypto.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace sallyport::runner {
namespace {

constexpr std::size_t max_file_bytes = 4'000'000'000;

std::string shown(std::string_view verb, const std::string& path) {
  return std::string(verb) + " " + base::printable(path);
}

base::Fd open_to_read(const std::string& path) {
  return base::Fd(must(::open(path.c_str(), O_RDONLY | O_CLOEXEC), shown("open", path)));
}

std::string hash_file(const std::string& path) {
  const base::Fd file = open_to_read(path);
  const std::string step = shown("read", path);
  SHA256_CTX state;
  SHA256_Init(&state);
  std::array<char, 32768> block;
  while (const ssize_t size =
             must(TEMP_FAILURE_RETRY(::read(file.get(), block.data(), block.size())), step)) {
    SHA256_Update(&state, block.data(), size);
  }
  SHA256_Final(reinterpret_cast<unsigned char*>(block.data()), &state);
  return base::to_hex({block.data(), SHA256_DIGEST_LENGTH});
}

}  // namespace

void make_folders(const std::string& path, mode_t mode) {
  for (std::size_t end = path.find('/', 1); end < path.size() - 1; end = path.find('/', end + 1)) {
    ::mkdir(path.substr(0, end).c_str(), 0755);
  }
  if (::mkdir(path.c_str(), mode) == 0) {
    must(::chmod(path.c_str(), mode), shown("create", path));
  } else if (errno != EEXIST) {
    fail(shown("create", path));
  }
}

std::vector<std::string> names_in(const std::string& folder) {
  const base::Fd fd = open_folder(AT_FDCWD, folder);
  if (!fd && errno != ENOENT) fail(shown("list", folder));
  return fd ? or_fail(list_folder(fd.get())) : std::vector<std::string>();
}

void settle(const std::string& path, mode_t mode) {
  const base::Fd fd = open_to_read(path);
  must(::fchmod(fd.get(), mode), shown("protect", path));
  must(::fsync(fd.get()), shown("write", path));
}

void write_durably(const std::string& path, std::string_view bytes, mode_t mode) {
  const std::string folder = path.substr(0, path.rfind('/'));
  const std::string draft = folder + "/.draft-" + random_name(8);
  const base::Fd file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400));
  if (!file || !base::write_all(file.get(), bytes) || ::fchmod(file.get(), mode) < 0 ||
      ::fsync(file.get()) < 0 || ::rename(draft.c_str(), path.c_str()) < 0) {
    const int cause = errno;
    ::unlink(draft.c_str());
    fail(shown("write", path), cause);
  }
  must(::fsync(open_to_read(folder).get()), shown("write", folder));
}

void remove_tree(const std::string& path) {
  struct stat info{};
  if (::lstat(path.c_str(), &info) < 0 && errno == ENOENT) return;
  if (S_ISDIR(info.st_mode)) {
    ::chmod(path.c_str(), 0700);
    const std::string prefix = path + "/";
    for (const std::string& name : names_in(path)) remove_tree(prefix + name);
  }
  if (::remove(path.c_str()) < 0 && errno != ENOENT) fail(shown("remove", path));
}

std::string file_digest(const std::string& path) {
  using Stamp = std::tuple<dev_t, ino_t, off_t, time_t, long>;
  static std::mutex mutex;
  static std::map<std::string, std::pair<Stamp, std::string>> known;

  struct stat info{};
  must(::stat(path.c_str(), &info), shown("read", path));
  if (!S_ISREG(info.st_mode)) throw Failure(base::printable(path) + " is not a regular file");
  const Stamp stamp{info.st_dev, info.st_ino, info.st_size, info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
  {
    const std::scoped_lock lock(mutex);
    if (const auto entry = known.find(path); entry != known.end() && entry->second.first == stamp) {
      return entry->second.second;
    }
  }
  // A file that changed a moment ago can change again without getting a later time.
  const bool at_rest = info.st_ctim.tv_sec < ::time(nullptr) - 2;
  std::string digest = hash_file(path);
  const std::scoped_lock lock(mutex);
  if (known.size() > 500'000) known.clear();
  if (at_rest) known[path] = {stamp, digest};
  return digest;
}

std::string read_verified(const std::string& path, std::string_view sha256) {
  std::string bytes = or_fail(base::read_file(path, max_file_bytes));
  if (base::sha256_hex(bytes) != sha256)
    throw Failure(base::printable(path) + " no longer has its recorded SHA-256");
  return bytes;
}

}  // namespace sallyport::runner
