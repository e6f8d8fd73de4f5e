"""Installs /inputs/requirements.txt into /outputs. It runs in a jail; its arguments say where pip finds wheels."""
import compileall
import glob
import importlib.util
import py_compile
import subprocess
import sys


def pip() -> list[str]:
    if importlib.util.find_spec("pip"):
        return ["-m", "pip"]
    wheels = glob.glob("/usr/share/python-wheels/pip-*.whl")
    if not wheels:
        sys.exit("pip is missing: install python3-pip or python3-pip-whl")
    return [max(wheels) + "/pip"]


def main() -> None:
    status = subprocess.call([sys.executable, *pip(), "install", "--require-hashes", "--only-binary=:all:",
                              "--no-compile", "--no-cache-dir", "--no-input", "--disable-pip-version-check",
                              "--progress-bar=off", "--retries=1", "--target=/outputs",
                              "--requirement=/inputs/requirements.txt", *sys.argv[1:]])
    if status != 0:
        sys.exit(status)
    # Jobs cannot write byte code. This kind holds no time, so the same wheels give the same digest.
    compileall.compile_dir("/outputs", ddir="/environment", quiet=2,
                           invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)


if __name__ == "__main__":
    main()
