"""Tokens, TLS and client certificates. The certificates are made with the openssl program."""

import os
import subprocess

import pytest

from leaseq import errors

from .support import running_broker

SECRET = "0123456789abcdef0123456789abcdef"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Certificates, saved as a Windows editor would."""
    folder = tmp_path_factory.mktemp("certificates")

    def issue(name, *arguments):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        out = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        command = ["openssl", "req", "-x509", *key, *out, *arguments]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    issue("ca")
    issue("other-ca")
    for name, authority in ("broker", "ca"), ("client", "ca"), ("stranger", "other-ca"):
        signer = ["-CA", f"{authority}.pem", "-CAkey", f"{authority}.key"]
        leaf = ["-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1"]
        issue(name, *signer, *leaf)
    for file in folder.iterdir():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    return folder


@pytest.fixture(scope="module")
def tls_url(files):
    identity = ["--tls-cert", files / "broker.pem", "--tls-key", files / "broker.key"]
    with running_broker(*identity, "--tls-client-ca", files / "ca.pem") as address:
        yield f"leaseqs://{address}"


def credentials(files, ca="ca", name="client"):
    return {
        "ca_cert": files / f"{ca}.pem",
        "client_cert": name and files / f"{name}.pem",
        "client_key": name and files / f"{name}.key",
    }


def test_large_messages_pass_over_tls(make_client, files, tls_url, monkeypatch):
    for name, path in credentials(files).items():
        monkeypatch.setenv(f"LEASEQ_{name.upper()}", str(path))
    client, sent = make_client(tls_url), [os.urandom(1 << 20) for _ in range(5)]
    client.create_queue("q")
    client.send_batch("q", sent)
    assert [delivery.body for delivery in client.receive("q", max_messages=5)] == sent


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"ca": "other-ca"}, "ca_cert"),
        ({"name": "stranger"}, "client_cert"),
        ({"name": None}, "certificate"),
    ],
)
def test_a_certificate_that_is_not_trusted_is_named(make_client, files, tls_url, choice, cause):
    with pytest.raises(errors.Unauthenticated, match=cause):
        make_client(tls_url, **credentials(files, **choice)).queues()


def test_the_brokers_name_is_checked(make_client, files, tls_url):
    with pytest.raises(errors.Unauthenticated, match="localhost"):
        make_client(tls_url.replace("127.0.0.1", "localhost"), **credentials(files)).queues()


def test_the_wrong_scheme_is_named(make_client, files, tls_url, url):
    with pytest.raises(errors.Error, match="leaseqs://"):
        make_client(tls_url.replace("leaseqs:", "leaseq:")).queues()
    with pytest.raises(errors.Error, match="leaseq://"):
        make_client(url.replace("leaseq:", "leaseqs:"), **credentials(files)).queues()


def test_a_token_is_needed_and_has_its_rights(make_client, tmp_path, monkeypatch):
    (tmp_path / "tokens").write_text(f'[tokens.watcher]\nsecret = "{SECRET}"\nobserve = ["*"]\n')
    with running_broker("--tokens-file", tmp_path / "tokens") as address:
        with pytest.raises(errors.Unauthenticated):
            make_client(f"leaseq://{address}").queues()
        monkeypatch.setenv("LEASEQ_TOKEN", f"\ufeff{SECRET}\r\n")
        client = make_client(f"leaseq://{address}")
        assert client.queues() == []
        with pytest.raises(errors.Forbidden):
            client.create_queue("q")
