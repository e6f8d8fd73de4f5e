#pragma once

#include "policy/policy.hpp"
#include "proxy/http/head.hpp"
#include "proxy/io/failure.hpp"

/// What a redirect asks for, without I/O.
namespace sallyport::proxy {

struct Redirect {
  /// The request that a client would go on with, by the Fetch standard.
  policy::Request request;
  /// Whether clients go on by themselves after this status.
  bool automatic;
  bool drops_body;
};

bool has_location_to_judge(const http::ResponseHead& response);
Result<Redirect> read_redirect(const http::ResponseHead& response, const policy::Request& current);

/// A browser has to follow its redirects itself: it gives a page the rights of the URL that it asked for.
bool is_browser(const http::RequestHead& head);

/// How a failure to judge a redirect's target is reported.
Failure as_redirect_failure(const Cause& cause);

}  // namespace sallyport::proxy
