"""The commands that the image and the manifests run, on a folder laid out as Kubernetes mounts a ConfigMap."""
import json
import re
import subprocess

import pytest
import yaml

from lab import ROOT, eventually
from lab.proxy import allowing, sallyport

DOCKER = ROOT / "docker"
DOCKERFILE = (DOCKER / "Dockerfile").read_text().replace("\\\n", "")
HEALTH_CHECK, IMAGE_COMMAND = map(json.loads, re.findall(r"\bCMD (\[.*\])", DOCKERFILE))
POD = next(yaml.safe_load_all((DOCKER / "kubernetes/proxy.yaml").read_text()))["spec"]["template"]["spec"]


def publish(mount, version, policy):
    (mount / version).mkdir()
    (mount / version / "policy.yaml").write_text(policy)
    (mount / "..data_tmp").symlink_to(version)
    (mount / "..data_tmp").replace(mount / "..data")


def is_healthy():
    return subprocess.run(HEALTH_CHECK, capture_output=True).returncode == 0


@pytest.mark.parametrize("command", [IMAGE_COMMAND, POD["containers"][0]["args"]], ids=["image", "pod"])
def test_it_is_healthy_and_follows_a_changed_config_map(serve, tmp_path, command):
    publish(tmp_path, "..1", allowing("other.example"))
    (tmp_path / "policy.yaml").symlink_to("..data/policy.yaml")
    assert not is_healthy()
    flags = [part.replace("/etc/sallyport", str(tmp_path)) for word in command[1:] for part in word.split("=")]
    proxy = serve("", *flags)
    assert is_healthy() and proxy.get("http://ok.example/").status == 403
    publish(tmp_path, "..2", allowing("ok.example"))
    eventually(lambda: proxy.get("http://ok.example/").status == 200)


@pytest.mark.parametrize("policy", ["compose/policy", "kubernetes/policy.yaml"])
def test_the_policies_are_clean(policy):
    sallyport("check", "--strict", "--policy", DOCKER / policy, check=True)
