#pragma once

namespace sallyport::proxy {

class Wakeable {
 public:
  /// Something may have become possible. Wake-ups can be spurious.
  virtual void wake() = 0;
  virtual ~Wakeable() = default;
};

}  // namespace sallyport::proxy
