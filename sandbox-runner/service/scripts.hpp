#pragma once

#include <string_view>

/// The Python that the service runs in jails, carried inside the program.
namespace sallyport::runner::embedded {

/// environments/installer.py
std::string_view installer_script();
/// jobs/launcher.py
std::string_view launcher_script();
/// release/inspector.py
std::string_view inspector_script();
/// release/tables.py
std::string_view tables_script();

}  // namespace sallyport::runner::embedded
