#include "proxy/server/local_host.hpp"

#include <ifaddrs.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>

namespace sallyport::proxy {

base::Result<std::set<base::IpAddress>> own_addresses() {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) return base::system_error("cannot list this machine's addresses");
  std::set<base::IpAddress> addresses;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    if (const auto endpoint = base::Endpoint::from_sockaddr(entry->ifa_addr))
      addresses.insert(endpoint->address);
  }
  ::freeifaddrs(list);
  return addresses;
}

base::Result<base::Fd> watch_own_addresses() {
  base::Fd fd(::socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE));
  const sockaddr_nl groups{.nl_family = AF_NETLINK, .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
  if (!fd || ::bind(fd.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups) != 0) {
    return base::system_error("cannot watch this machine's addresses");
  }
  return fd;
}

}  // namespace sallyport::proxy
