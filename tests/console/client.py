"""The console over plain HTTP, as a browser and as a script."""

import contextlib
import re

import httpx2


def stranger(url, **options):
    return httpx2.Client(base_url=url, trust_env=False, timeout=120, **options)


def with_token(url, secret, **options):
    return stranger(url, headers={"Authorization": f"Bearer {secret}"}, **options)


@contextlib.contextmanager
def signed_in(url, secret, name="Anna", **options):
    with stranger(url, **options) as client:
        assert client.post("/login", data={"name": name, "secret": secret}).status_code == 303
        yield client


def form_token(client):
    return re.search(r'name="form_token" value="(\w+)"', client.get("/upload").text)[1]
