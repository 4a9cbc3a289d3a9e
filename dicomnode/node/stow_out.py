"""Sends by STOW-RS (PS3.18 10.5), on a connection that stays open while there is more to send.

`http.client` knows no proxy, redirect or .netrc, so a result can go only to the url configured.
"""

import base64
import json
import secrets
import socket
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, responses
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dicomnode.config.destination import Destination
from dicomnode.jobs.outbox import Attempt, Parcel
from dicomnode.jobs.states import DeliveryState
from dicomnode.node import stow_terms as terms
from dicomnode.node.sockets import cut
from dicomnode.node.tls import explain_failure
from dicomnode.node.transport import (
    UNCOMPRESSED,
    UnreachableError,
    attempt_from_status,
    tls_context,
    uncompressed,
)

LONGEST_ANSWER_BYTES = 1 << 20
REFUSES_THE_OBJECT = (400, 409, 413, 415, 422)
_ADVICE = {
    401: "check username and password, or token",
    403: "check username and password, or token",
    404: "check url",
} | dict.fromkeys(range(300, 400), "a redirect is never followed, so set url to the final address")


class StowTransport:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._tls = tls_context(destination)
        address = urlsplit(destination.url or "")
        self._path = f"{address.path}/studies"
        self._headers = {"Host": address.netloc, "Accept": terms.DICOM_JSON} | _login(destination)
        self._connection = HTTPConnection(destination.host, destination.port)
        self._connection.auto_open = False  # it would reconnect without TLS
        self._interrupted = False

    def send(self, parcel: Parcel, file: Path) -> Attempt:
        try:
            attempt = self._store(parcel, file.read_bytes())
            refused = attempt.state is DeliveryState.REJECTED
            if refused and parcel.transfer_syntax_uid not in UNCOMPRESSED:
                uncompressed(file).save_as(plain := BytesIO(), enforce_file_format=True)
                attempt = self._store(parcel, plain.getvalue())
        except UnreachableError as error:
            return error.attempt
        except _NoAnswerError as error:
            return Attempt(DeliveryState.PENDING, str(error))
        return attempt

    def probe(self) -> None:
        """Raises UnreachableError. It searches for a study that cannot exist."""
        try:
            status, _ = self._request("GET", f"{self._path}?StudyInstanceUID=2.25.0", None, {})
        except _NoAnswerError as error:
            raise UnreachableError(self._destination, str(error)) from None
        if status not in (200, 204, 405, 501):  # the last two from a server that only stores
            raise UnreachableError(self._destination, _describe(status))

    def close(self) -> None:
        self._connection.close()

    def interrupt(self) -> None:
        self._interrupted = True
        cut(self._connection.sock)

    def _store(self, parcel: Parcel, content: bytes) -> Attempt:
        boundary = secrets.token_hex(16)
        opening = f"--{boundary}\r\nContent-Type: {terms.DICOM}\r\n\r\n"
        body = opening.encode() + content + f"\r\n--{boundary}--\r\n".encode()
        kind = f'{terms.MULTIPART}; type="{terms.DICOM}"; boundary={boundary}'
        status, answer = self._request("POST", self._path, body, {"Content-Type": kind})
        if reason := _first(answer, terms.FAILED, terms.FAILURE_REASON):
            attempt = attempt_from_status(reason) if isinstance(reason, int) else None
            if attempt and (attempt.state is not DeliveryState.SENT or reason == terms.DUPLICATE):
                return attempt
        elif status in (HTTPStatus.OK, HTTPStatus.ACCEPTED):
            # A login page says 200 too, so only the object's own mention counts.
            in_xml = status == HTTPStatus.OK and parcel.sop_instance_uid.encode() in answer
            if _first(answer, terms.STORED, terms.INSTANCE_UID) or (in_xml and _is_xml(answer)):
                return Attempt(DeliveryState.SENT)
            why = f"{_describe(status)}, but the answer does not list the object: check url"
            raise UnreachableError(self._destination, why)
        if status in REFUSES_THE_OBJECT or reason:
            return Attempt(DeliveryState.REJECTED, _describe(status))
        if status == HTTPStatus.INTERNAL_SERVER_ERROR:  # it may choke on this object alone
            return Attempt(DeliveryState.PENDING, _describe(status))
        raise UnreachableError(self._destination, _describe(status))

    def _request(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str]
    ) -> tuple[int, bytes]:
        connection = self._connection
        if not (reused := connection.sock is not None):
            self._connect()
        try:
            # A server that refuses early may stop reading, and its answer says why.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, path, body, self._headers | headers)
            with connection.getresponse() as answer:
                content = answer.read(LONGEST_ANSWER_BYTES)
                if not answer.isclosed() or answer.status >= HTTPStatus.MULTIPLE_CHOICES:
                    self.close()
                return answer.status, content
        except (OSError, HTTPException) as error:
            self.close()
            if reused and not self._interrupted and not isinstance(error, TimeoutError):
                return self._request(method, path, body, headers)  # the server closed it while idle
            raise _NoAnswerError(f"no answer: {explain_failure(error)}") from None

    def _connect(self) -> None:
        destination, connection = self._destination, self._connection
        try:
            address = (destination.host, destination.port)
            connection.sock = socket.create_connection(address, destination.timeout_seconds)
            connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection.sock = secured = self._tls.wrap_socket(
                    connection.sock,
                    server_hostname=destination.server_name,
                    do_handshake_on_connect=False,  # so that `interrupt` can reach it
                )
                secured.do_handshake()
        except (OSError, UnicodeError) as error:
            self.close()
            why = f"no connection: {explain_failure(error)}"
            raise UnreachableError(destination, why) from None


class _NoAnswerError(Exception):
    pass


def _login(destination: Destination) -> dict[str, str]:
    if destination.token:
        return {"Authorization": f"Bearer {destination.token.get_secret_value()}"}
    if destination.password:
        pair = f"{destination.username}:{destination.password.get_secret_value()}"
        return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
    return {}


def _first(answer: bytes, sequence: str, tag: str) -> Any:
    """A value in the sequence's first item, or None."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return json.loads(answer)[sequence]["Value"][0][tag]["Value"][0]
    return None


def _is_xml(answer: bytes) -> bool:
    return b"NativeDicomModel" in answer and terms.STORED.encode() in answer


def _describe(status: int) -> str:
    """In our words: the server's own may name the patient."""
    text = f"HTTP {status} {responses.get(status, '')}".rstrip()
    return f"{text}: {_ADVICE[status]}" if status in _ADVICE else text
