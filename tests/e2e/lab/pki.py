"""A certificate authority for tests."""
import datetime
import ipaddress
import itertools
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def days(count):
    return datetime.datetime.utcnow() + datetime.timedelta(days=count)


def subject(common_name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name[:64])])


def alternative_name(name):
    if "://" in name:
        return x509.UniformResourceIdentifier(name)
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


class Authority:
    def __init__(self, folder):
        self.folder, self.serials = folder, itertools.count(1)
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = subject(f"Lab CA {folder.name}")
        certificate = self.sign(self.name, self.key, 2, [
            (x509.BasicConstraints(True, None), True),
            (x509.KeyUsage(False, False, False, False, False, True, True, False, False), True)])
        self.path = folder / "ca.pem"
        self.path.write_bytes(certificate.public_bytes(PEM))

    def sign(self, name, key, valid_days, extensions):
        builder = x509.CertificateBuilder(self.name, name, key.public_key(), next(self.serials), days(-3),
                                          days(valid_days))
        builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        builder = builder.add_extension(issuer, False)
        for extension, critical in extensions:
            builder = builder.add_extension(extension, critical)
        return builder.sign(self.key, hashes.SHA256())

    def issue(self, *names, valid_days=2, common_name_only=False):
        """A file with a certificate and its key. The first name is the common name too."""
        key = ec.generate_private_key(ec.SECP256R1())
        alternatives = x509.SubjectAlternativeName([alternative_name(name) for name in names])
        certificate = self.sign(subject(names[0]), key, valid_days, [] if common_name_only else [(alternatives, False)])
        path = self.folder / f"{certificate.serial_number}.pem"
        path.write_bytes(certificate.public_bytes(PEM) + key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        return path

    def revocation_list(self, *issued):
        builder = x509.CertificateRevocationListBuilder(self.name, days(-1), days(1))
        for path in issued:
            builder = builder.add_revoked_certificate(x509.RevokedCertificateBuilder(int(path.stem), days(-1)).build())
        return builder.sign(self.key, hashes.SHA256()).public_bytes(PEM)

    def server_context(self, *names, **options):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.issue(*names, **options))
        return context

    def client_context(self):
        return ssl.create_default_context(cafile=self.path)
