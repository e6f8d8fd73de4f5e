#pragma once

#include <string>
#include <vector>

namespace sallyport::resolver {

/// The distinct servers that the text of a resolv.conf names, in order, as Nameserver::open takes them.
/// c-ares's own reader takes a file that it cannot open, as when descriptors run out, for an empty one.
std::vector<std::string> nameservers_in(const std::string& text);

}  // namespace sallyport::resolver
