#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

/// Other tools' allowlists, rewritten as policies that never allow more than their source did.
namespace sallyport::policy {

struct Imported {
  /// A policy file that loads.
  std::string text;
  /// What was left out or means something else now, as "place: text". Each is a comment in `text` too.
  std::vector<std::string> notes;
};

/// `file` names the source in messages.
using Importer = base::Result<Imported> (*)(std::string_view source, const std::string& file);

base::Result<Imported> import_smokescreen(std::string_view source, const std::string& file);
base::Result<Imported> import_squid(std::string_view source, const std::string& file);
base::Result<Imported> import_srt(std::string_view source, const std::string& file);

/// By the name that `import --from` takes.
base::Result<Importer> find_importer(std::string_view format);

}  // namespace sallyport::policy
