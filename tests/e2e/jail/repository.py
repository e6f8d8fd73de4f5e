"""A git repository on the lab's origin, served by git's own smart HTTP."""
import subprocess

from lab.wire import response


def publish_repository(origin, folder, authorised=lambda request: True):
    """Serves /repo.git, whose one file README holds "cloned"."""
    def git(*arguments, **options):
        return subprocess.run(["git", "-c", "user.name=Lab", "-c", "user.email=lab@example.com", *arguments],
                              cwd=folder, check=True, capture_output=True, **options).stdout

    def reply(request):
        if not authorised(request):
            return response(401, WWW_Authenticate="Basic")
        if request.method == "GET":
            references = git("upload-pack", "--stateless-rpc", "--advertise-refs", ".")
            return response(200, b"001e# service=git-upload-pack\n0000" + references,
                            Content_Type="application/x-git-upload-pack-advertisement")
        return response(200, git("upload-pack", "--stateless-rpc", ".", input=request.body),
                        Content_Type="application/x-git-upload-pack-result")

    folder.mkdir()
    (folder / "README").write_text("cloned\n")
    for step in (["init"], ["add", "README"], ["commit", "-m", "Begin"]):
        git(*step)
    origin.route("/repo.git/*", reply)
