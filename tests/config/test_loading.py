import codecs
import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from dicomnode.config import Config, load_config
from dicomnode.config.destination import Destination
from dicomnode.errors import ConfigError

ROOT = Path(__file__).parents[2]
TYPICAL = """data_dir = "Röntgen"  # spool and database
[listener]
port = 104
ae_title = "NODE"
[[destinations]]
name = "pacs"
host = "127.0.0.1"
port = 4242
ae_title = "ORTHANC"
[console]
port = 8080
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "node.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(path)

    return load


def test_with_no_file_it_binds_loopback_and_keeps_data_in_the_users_folder():
    config = load_config(None)
    assert (config.listener.host, config.listener.port) == ("127.0.0.1", 11112)
    assert config.data_dir.name == "dicomnode" and config.data_dir.is_absolute()
    assert config.destinations == ()


def test_a_relative_path_starts_from_the_file(load, tmp_path):
    assert load(TYPICAL).data_dir == tmp_path / "Röntgen"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_editors_save_it_reads_the_same(load, encoding):
    assert load(TYPICAL.replace("\n", "\r\n").encode(encoding)) == load(TYPICAL)


def test_an_empty_file_gives_the_defaults(load):
    assert load(b"") == load(codecs.BOM_UTF8) == load_config(None)


def test_the_environment_overrides_single_keys(load, monkeypatch):
    monkeypatch.setenv("DICOMNODE_LISTENER__PORT", "11113")
    monkeypatch.setenv("DICOMNODE_MODELS_DIR", "weights")
    config = load(TYPICAL)
    assert (config.listener.port, config.listener.ae_title) == (11113, "NODE")
    assert config.models_dir == Path.cwd() / "weights"


def test_a_wrong_variable_is_named(monkeypatch):
    monkeypatch.setenv("DICOMNODE_LISTENER__PORT", "high")
    with pytest.raises(ConfigError, match="set by DICOMNODE_LISTENER__PORT"):
        load_config(None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[listener]\nprot = 1", "listener.prot: no such key; did you mean port?"),
        ("[listner]", "listner: no such key; did you mean listener?"),
        ("_env_file = 'x'", "_env_file: no such key"),
        ("[listener]\ndata_dir = 'x'", "listener.data_dir: no such key; move it above"),
        ("[listener]\nport = 70000", "listener.port: Input should be less than or equal to 65535"),
        ("[listener]\nport = true", "listener.port: "),
        ("[listener]\nae_title = 'SEVENTEEN_LETTERS'", "listener.ae_title: an AE title has 1 to"),
        ("[listener]\nhost = '0.0.0.0'", "add a [[listener.allowed_callers]] table"),
        ("[listener]\nhost = 'node.example'", "add a [[listener.allowed_callers]] table"),
        ("[listener]\nhost = ''", "listener.host: "),
        ("[[listener]]", "listener: should be one table"),
        ("[destinations]\nname = 'pacs'", "write [[destinations]] with double brackets"),
        ("[[destinations]]\nname = 'pacs'", "destinations[1].host: missing"),
        (TYPICAL.replace("[console]", "results = ['pdf']\n[console]"), "should be 'sr', 'seg'"),
        (TYPICAL + TYPICAL[TYPICAL.index("[[") : TYPICAL.index("[con")], 'two are named "pacs"'),
        (
            "[analysis.bands]\nhigh_m = 5",
            "analysis.bands.high_m: no such key; did you mean high_mm",
        ),
        (r'data_dir = "C:\Users\x"', r"data_dir = 'C:\dicomnode'"),
        (r'data_dir = "C:\temp\node"', r"data_dir = 'C:\dicomnode'"),
        ("data_dir = ''", "data_dir: "),
        (TYPICAL.encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_an_error_names_the_key_and_the_fix(load, content, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.toml: No such file"):
        load_config(tmp_path / "absent.toml")


def test_allowed_callers_open_other_addresses_also_to_ipv4_seen_through_ipv6(load):
    listener = load(
        "[listener]\nhost = '::'\n"
        "allowed_callers = [{ae_title = 'SENSOR', address = '192.0.2.0/24'}]"
    ).listener
    assert listener.refusal("SENSOR", "::ffff:192.0.2.7") is None
    assert listener.refusal("SENSOR", "2001:db8::7")


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/*.toml")), ids=lambda path: path.name)
def test_the_examples_are_valid(path):
    assert load_config(path).destinations


def test_the_reference_lists_every_key():
    page = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("docs/*.md"))
    sections = [field.annotation for field in Config.model_fields.values()]
    models = [s for s in sections if isinstance(s, type) and issubclass(s, BaseModel)]
    keys = {key for model in (Config, Destination, *models) for key in model.model_fields}
    assert [key for key in keys if not re.search(rf"[`\[.]{key}[`\]]", page)] == []
