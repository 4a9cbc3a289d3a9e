"""TLS contexts from the config. Nothing here can switch verification off."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from dicomnode.config.tls import ClientTls, ServerTls
from dicomnode.errors import ConfigError
from dicomnode.node.logs import describe

CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:DHE+AESGCM:!DSS:!aNULL"
"""For TLS 1.2, as BCP 195 and PS3.15 B.12 ask. All of TLS 1.3's are allowed."""


def server_context(settings: ServerTls, section: str) -> ssl.SSLContext:
    """`section` names the table in errors, as in "listener.tls"."""
    context = _context(ssl.PROTOCOL_TLS_SERVER)
    _show(context, settings.certificate, settings.key, section)
    if settings.client_ca:
        _trust(context, settings.client_ca, f"{section}.client_ca")
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def client_context(settings: ClientTls, section: str) -> ssl.SSLContext:
    context = _context(ssl.PROTOCOL_TLS_CLIENT)
    if settings.ca:
        _trust(context, settings.ca, f"{section}.ca")
    else:
        context.load_default_certs()
    if settings.certificate:
        _show(context, settings.certificate, settings.key, section)
    return context


def explain_failure(error: Exception) -> str:
    """Why a connection failed, with or without TLS. It quotes nothing that the peer sent."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"TLS: its certificate is not accepted: {error.verify_message}"
    if isinstance(error, ssl.SSLError):
        reason = error.reason or "the connection was closed"
        if reason in ("WRONG_VERSION_NUMBER", "HTTP_REQUEST", "RECORD_LAYER_FAILURE"):
            return "TLS: the other side does not speak it"
        return f"TLS: {reason.lower().replace('_', ' ')}"
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, ConnectionError) and not error.strerror:
        return "the connection was closed"
    return describe(error)


def _context(protocol: ssl._SSLMethod) -> ssl.SSLContext:
    # Not `create_default_context`, which writes session keys to $SSLKEYLOGFILE.
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(CIPHERS)
    # A peer's own certificate, or an intermediate one, can be what is trusted.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _trust(context: ssl.SSLContext, file: Path, key: str) -> None:
    with _loading(key, file, "holds no certificate in PEM form"):
        context.load_verify_locations(file)


def _show(context: ssl.SSLContext, certificate: Path, key: Path | None, section: str) -> None:
    def no_password() -> NoReturn:  # or OpenSSL would wait for one at the terminal
        raise ConfigError(
            f"{section}.key: {key or certificate} is encrypted. Remove its password with"
            " `openssl pkey`, and let only the node's user read it"
        )

    _trust(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), certificate, f"{section}.certificate")
    with _loading(f"{section}.key", key or certificate, "holds no PEM key for that certificate"):
        context.load_cert_chain(certificate, key, no_password)


@contextmanager
def _loading(key: str, file: Path, fault: str) -> Iterator[None]:
    try:
        yield
    except ssl.SSLError as error:
        cause = f" ({error.reason})" if error.reason else ""
        raise ConfigError(f"{key}: {file} {fault}{cause}") from None
    except OSError as error:
        raise ConfigError(f"{key}: cannot read {file}: {error.strerror}") from None
