import os
import re
import socket
import ssl
import stat

import httpx2
import pytest

from dicomnode.config import load_config
from dicomnode.console import service
from dicomnode.errors import ConfigError
from dicomnode.jobs.queries import audit_trail, destination_states, job_state
from dicomnode.node.roles import Role
from dicomnode.node.supervisor import Node
from tests.console.client import form_token, signed_in, stranger, with_token
from tests.jobs.rows import analysed_job
from tests.node.connected import Authority
from tests.node.harness import make_config, write_config
from tests.peers import LOOPBACK

PAGES = "/ /jobs /jobs.csv /jobs/1 /jobs/1/view /jobs/1/state /jobs/1/picture.png"
PAGES += " /jobs/1/image.dcm /results/1.dcm /studies/1 /upload /audit /reference"
ACTIONS = "/jobs/1/retry /jobs/1/resend /jobs/1/reanalyse /deliveries/1/give-up /upload /logout"
ACTIONS += " /deliveries/1/resend /destinations/pause /destinations/resume /destinations/give-up"


def api_calls(console):
    paths = console.api.get("/api/openapi.json").json()["paths"]
    return [
        (method, re.sub(r"{\w+}", "1", path))
        for path, methods in paths.items()
        for method in methods
        if path.startswith("/api/")
    ]


def test_every_api_call_needs_the_token_and_no_cookie_stands_in(console):
    calls = [*api_calls(console), ("get", "/api/openapi.json"), ("get", "/api")]
    assert ("get", "/api/jobs") in calls and len(calls) > 15
    with with_token(console.url, "0" * 48) as mistaken:
        for client in (console.nobody, console.browser, mistaken):
            assert {client.request(*call).status_code for call in calls} == {401}
    assert console.api.get("/api/jobs").json() == {"jobs": [], "more": False}


def test_every_page_and_button_leads_a_stranger_to_the_login(console):
    analysed_job(console.store, "pacs")
    answers = [*map(console.nobody.get, PAGES.split()), *map(console.nobody.post, ACTIONS.split())]
    assert {(a.status_code, a.headers["Location"][:6], a.text) for a in answers} == {
        (303, "/login", "")
    }


def test_no_button_works_without_its_own_sessions_token(console):
    analysed_job(console.store, "pacs")
    with signed_in(console.url, console.secret, "Ben") as other:
        for token in ({}, {"form_token": "é"}, {"form_token": form_token(other)}):
            data = token | {"destination": "pacs"}
            assert {console.browser.post(p, data=data).status_code for p in ACTIONS.split()} == {
                403
            }
    assert {event["kind"] for event in audit_trail(console.store, limit=99)} == {"signed_in"}
    assert job_state(console.store, 1) == "delivering"


def test_a_post_from_another_site_is_refused_even_with_the_token(console):
    data = {"form_token": form_token(console.browser), "destination": "pacs"}
    for headers in (
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        for path in ("/destinations/pause", "/login"):
            assert console.browser.post(path, data=data, headers=headers).status_code == 403
    assert destination_states(console.store) == []
    console.browser.post("/destinations/pause", data=data, headers={"Origin": console.url})
    assert destination_states(console.store)[0]["paused"]


def test_a_wrong_secret_opens_nothing_and_a_pasted_one_may_have_spaces(console):
    for secret in ("", "wrong", "ünïcode", console.secret[:-1]):
        answer = console.nobody.post("/login", data={"secret": secret})
        assert (answer.status_code, "Set-Cookie" in answer.headers) == (401, False)
    answer = console.nobody.post("/login", data={"secret": f" {console.secret}\n"})
    assert "HttpOnly" in answer.headers["Set-Cookie"]
    assert console.secret not in answer.headers["Set-Cookie"]
    assert console.nobody.get("/").status_code == 200


def test_the_login_leads_back_to_the_page_wanted_but_never_to_another_site(console):
    login = console.nobody.get("/jobs?state=failed&q=a%20b").headers["Location"]
    data = {"secret": console.secret}
    assert console.nobody.post(login, data=data).headers["Location"] == "/jobs?state=failed&q=a%20b"
    for elsewhere in ("//other.test", "https://other.test", "/\\other.test", "/\t/other.test"):
        answer = console.nobody.post("/login", params={"next": elsewhere}, data=data)
        assert answer.headers["Location"] == "/"


def test_a_session_ends_on_sign_out_and_with_age(console):
    with stranger(console.url, cookies=dict(console.browser.cookies)) as copy:
        assert copy.get("/").status_code == 200
        console.browser.post("/logout", data={"form_token": form_token(console.browser)})
        assert copy.get("/").status_code == 303
    with signed_in(console.url, console.secret) as browser:
        [file] = (console.service.parts.access.folder / "sessions").iterdir()
        os.utime(file, (0, file.stat().st_mtime - 12 * 3600 - 1))
        assert browser.get("/").status_code == 303


def test_the_command_shows_the_way_in_and_a_new_secret_signs_everyone_out(console, command):
    assert command("console").split()[:4] == ["Open", console.url, "Secret", console.secret]
    new = command("console", "--new-secret", "--secret").strip()
    assert console.api.get("/api/jobs").status_code == 401
    assert console.browser.get("/").status_code == 303
    with with_token(console.url, new) as api:
        assert api.get("/api/audit").json()[0]["kind"] == "secret_replaced"


def test_the_secret_is_private_and_an_emptied_one_opens_nothing(console):
    file = console.service.parts.access.folder / "secret"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    file.write_text("")
    assert console.nobody.post("/login", data={"secret": ""}).status_code == 401
    assert console.nobody.get("/api/jobs", headers={"Authorization": "Bearer"}).status_code == 401


def test_secret_and_session_outlast_a_restart(tmp_path):
    with Node(make_config(tmp_path), roles=[Role.CONSOLE]) as node:
        secret = node.console.parts.access.prepare()
        token = node.console.parts.access.open_session("Anna")
    with Node(make_config(tmp_path), roles=[Role.CONSOLE]) as node:
        assert node.console.parts.access.admits(secret)
        assert node.console.parts.access.session(token).name == "Anna"


def test_pages_are_neither_cached_nor_framed_and_load_nothing_from_elsewhere(console):
    headers = console.browser.get("/jobs").headers
    assert headers["Cache-Control"] == "no-store"
    for rule in ("default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"):
        assert rule in headers["Content-Security-Policy"]
    assert console.nobody.get("/static/%2e%2e/access.py").status_code == 404


def test_a_large_login_is_refused(console):
    assert console.nobody.post("/login", data={"secret": "x" * 20_000}).status_code == 413


def test_it_speaks_tls_when_configured(tmp_path):
    authority = Authority(tmp_path)
    config = make_config(tmp_path, console={"tls": authority.identity})
    with Node(config, roles=[Role.CONSOLE]) as node:
        url, trust = node.console.url, ssl.create_default_context(cafile=authority.ca)
        with signed_in(url, node.console.parts.access.prepare(), verify=trust) as browser:
            assert browser.get("/").status_code == 200
            assert [cookie.secure for cookie in browser.cookies.jar] == [True]
        with stranger(url.replace("https", "http")) as plain, pytest.raises(httpx2.TransportError):
            plain.get("/healthz")


def test_beyond_loopback_it_needs_tls_or_a_proxy(tmp_path):
    assert load_config(None).console.host == LOOPBACK
    with pytest.raises(ConfigError, match=r"in the clear: add \[console.tls\]"):
        load_config(write_config(tmp_path, console={"host": "0.0.0.0"}))
    load_config(write_config(tmp_path, console={"host": "0.0.0.0", "behind_proxy": True}))


def test_a_taken_port_is_an_error_if_it_was_asked_for_and_else_a_warning(
    tmp_path, monkeypatch, caplog
):
    with socket.create_server((LOOPBACK, 0)) as taken:
        port = taken.getsockname()[1]
        words = rf"{port}: Address already in use\. Change console.host or console.port"
        asked = make_config(tmp_path, console={"port": port})
        with pytest.raises(ConfigError, match=words), Node(asked, roles=[Role.CONSOLE]):
            pass
        monkeypatch.setattr(service, "USUAL_PORT", port)
        with Node(make_config(tmp_path, console={"port": None}), roles=[Role.CONSOLE]) as node:
            assert node.console.parts.access.announced() == node.console.url
            assert re.search(rf"{words}.* has port {node.console.port}", caplog.text)
