"""The commands that the image and the manifests run, on a folder laid out as Kubernetes mounts a ConfigMap."""
import json
import re
import ssl
import subprocess

import pytest
import yaml

from lab import ROOT, eventually
from lab.proxy import allowing, sallyport
from lab.wire import request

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


def test_the_pod_can_use_a_ca_from_its_secret(serve, tmp_path):
    [secret] = [volume for volume in POD["volumes"] if "secret" in volume]
    [mount] = [mount for mount in POD["containers"][0]["volumeMounts"] if mount["name"] == secret["name"]]
    assert f"- --inspect-ca={mount['mountPath']}\n" in (DOCKER / "kubernetes/proxy.yaml").read_text()
    # The files belong to root, so the image's user reads them through the group.
    mode = secret["secret"]["defaultMode"]
    assert mode & 0o040 and f":{POD['securityContext']['fsGroup']}\n" in DOCKERFILE

    sallyport("ca", "init", tmp_path / "..data", check=True)
    for name in ("ca.pem", "ca-key.pem"):
        (tmp_path / name).symlink_to(f"..data/{name}")
        (tmp_path / name).chmod(mode)
    proxy = serve(allowing("{host: ok.example, inspect: true}"), "--inspect-ca", tmp_path)
    with proxy.tunnel("ok.example:443") as wire:
        wire.start_tls(ssl.create_default_context(cafile=tmp_path / "ca.pem"), "ok.example")
        assert wire.send(request("/", Host="ok.example")).response().status == 200


@pytest.mark.parametrize("policy", ["compose/policy", "kubernetes/policy.yaml"])
def test_the_policies_are_clean(policy):
    sallyport("check", "--strict", "--policy", DOCKER / policy, check=True)
