#include "proxy/http/inflater.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <array>

namespace sallyport::proxy::http {
namespace {

/// "deflate" means the zlib format, but some servers send the bare stream, and clients take both.
int window_bits(Coding coding, std::string_view start) {
  if (coding == Coding::gzip) return MAX_WBITS + 16;
  const auto first = static_cast<unsigned char>(start[0]);
  const bool zlib_header =
      (first & 15) == Z_DEFLATED && (first * 256 + static_cast<unsigned char>(start[1])) % 31 == 0;
  return zlib_header ? MAX_WBITS : -MAX_WBITS;
}

}  // namespace

Coding coding_named(std::string_view name) {
  using base::equals_ignoring_case;
  if (equals_ignoring_case(name, "gzip") || equals_ignoring_case(name, "x-gzip")) return Coding::gzip;
  if (equals_ignoring_case(name, "deflate")) return Coding::deflate;
  return equals_ignoring_case(name, "identity") ? Coding::identity : Coding::other;
}

Coding coding_of(const Head& head) {
  const auto names = head.items("content-encoding");
  if (names.size() > 1) return Coding::other;
  return names.empty() ? Coding::identity : coding_named(names.front());
}

Inflater::Inflater(Coding coding) : coding_(coding) {}

Inflater::~Inflater() {
  if (stream_) inflateEnd(stream_.get());
}

Inflater::Status Inflater::feed(std::string_view input, const std::function<bool(std::string_view)>& sink) {
  if (stream_) return inflate_all(input, sink);
  start_ += input;
  if (start_.size() < 2) return Status::ok;
  stream_ = std::make_unique<z_stream>();
  if (inflateInit2(stream_.get(), window_bits(coding_, start_)) != Z_OK) return Status::corrupt;
  return inflate_all(std::exchange(start_, {}), sink);
}

Inflater::Status Inflater::inflate_all(std::string_view input,
                                       const std::function<bool(std::string_view)>& sink) {
  stream_->next_in = reinterpret_cast<const Bytef*>(input.data());
  stream_->avail_in = static_cast<uInt>(input.size());
  std::array<char, 16384> block;
  for (bool more = !input.empty(); more;
       more = stream_->avail_in > 0 || (stream_->avail_out == 0 && !at_end_)) {
    // Clients expand every member of a gzip body, so each has to be counted.
    if (at_end_ && (coding_ != Coding::gzip || inflateReset(stream_.get()) != Z_OK)) return Status::corrupt;
    stream_->next_out = reinterpret_cast<Bytef*>(block.data());
    stream_->avail_out = block.size();
    const int result = inflate(stream_.get(), Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) return Status::corrupt;
    at_end_ = result == Z_STREAM_END;
    if (!sink({block.data(), block.size() - stream_->avail_out})) return Status::stopped;
  }
  return Status::ok;
}

}  // namespace sallyport::proxy::http
