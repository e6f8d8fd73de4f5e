import ssl

import pytest

from lab.proxy import sallyport


@pytest.fixture(scope="session")
def ca(tmp_path_factory):
    """The folder of an inspection CA."""
    folder = tmp_path_factory.mktemp("inspection") / "ca"
    assert sallyport("ca", "init", folder).returncode == 0
    return folder


@pytest.fixture
def trusting(ca):
    """A client's TLS context that trusts only the inspection CA, with the checks of Python 3.13."""
    context = ssl.create_default_context(cafile=ca / "ca.pem")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context
