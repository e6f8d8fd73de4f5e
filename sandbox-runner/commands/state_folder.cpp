#include "sandbox-runner/commands/state_folder.hpp"

#include "base/result_macros.hpp"
#include "base/text.hpp"
#include "sandbox-runner/executor/disposal.hpp"
#include "sandbox-runner/store/folder_artifact_store.hpp"
#include "sandbox-runner/store/sqlite_job_store.hpp"
#include "sandbox-runner/system/os.hpp"

namespace sallyport::runner::commands {

base::Result<StateFolder> StateFolder::create(const std::string& path) {
  ASSIGN_OR_RETURN(auto store, jobs::SqliteJobStore::open(path));
  ASSIGN_OR_RETURN(auto artifacts, jobs::FolderArtifactStore::open_in(path));
  const jobs::Context context{*store, *artifacts, jobs::verify_disposal};
  return StateFolder{std::move(store), std::move(artifacts), context};
}

base::Result<StateFolder> StateFolder::open(const std::string& path) {
  if (!exists(path + "/database"))
    return base::Error{base::quote(path) + " is not a state folder that you may read"};
  return create(path);
}

}  // namespace sallyport::runner::commands
