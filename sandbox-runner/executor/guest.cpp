#include "sandbox-runner/executor/guest.hpp"

#include "base/result_macros.hpp"
#include "sandbox-runner/environments/catalogue.hpp"

namespace sallyport::runner::embedded {
/// launcher.py
std::string_view launcher_script();
}  // namespace sallyport::runner::embedded

namespace sallyport::runner::jobs {

base::Result<JailSpec> guest_for(const Service& service, const Profile& profile) {
  JailSpec spec{.command = {python, "-I", "-S", "-u", "-c", std::string(embedded::launcher_script())},
                .runtime = profile.runtime,
                .limits = profile.limits};
  if (!profile.environment.empty())
    RETURN_IF_ERROR(Catalogue(service.catalogue).mount(profile.environment, spec));
  return spec;
}

}  // namespace sallyport::runner::jobs
