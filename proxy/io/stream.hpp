#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "proxy/io/loop.hpp"

namespace sallyport::proxy {

/// The result of a non-blocking operation. After `blocked`, a wake-up will say when to try again.
struct Io {
  enum Status { done, blocked, ended, failed };

  Status status;
  std::size_t bytes = 0;
};

class Socket;

class Stream {
 public:
  virtual ~Stream() = default;

  virtual Io read(std::span<char> space) = 0;
  virtual Io write(std::string_view bytes) = 0;
  /// Tells the peer that nothing more will be written.
  virtual Io finish_writing() = 0;
  /// The socket at the bottom, which is this stream itself unless there is TLS.
  virtual Socket& socket() = 0;
};

class Socket final : public Stream {
 public:
  Socket(Loop& loop, base::Fd fd, Wakeable& target) : watch_(loop, std::move(fd), target) {}

  Io read(std::span<char> space) override;
  Io write(std::string_view bytes) override;
  Io finish_writing() override;
  Socket& socket() override { return *this; }

  /// Moves bytes between the socket and a pipe inside the kernel. The pipe has to be empty to be read into.
  Io splice_to(int pipe, std::size_t most);
  Io splice_from(int pipe, std::size_t count);

  /// False, with a wake-up to come, if a read would surely block. It saves the system call that would find
  /// out.
  bool may_have_input() const { return !watch_.expecting(Watch::readable); }
  /// Asks the kernel whether bytes, an end or an error are waiting. If not, a wake-up is to come.
  bool has_input();
  /// Whether any byte has been read.
  bool has_spoken() const { return spoken_; }
  /// Whether some written bytes have not been acknowledged yet.
  bool has_output() const;
  /// Makes closing send a reset, so that the peer cannot take what it got for everything.
  void reset_on_close() const;

  Watch& watch() { return watch_; }

 private:
  Io after_read(long count, std::size_t wanted);
  Io after_write(long count);

  Watch watch_;
  bool spoken_ = false;
  std::uint8_t reads_ = 0;
};

}  // namespace sallyport::proxy
