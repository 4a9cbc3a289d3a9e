"""The keys for destinations, TLS and STOW-RS."""

import pickle
import re
from pathlib import Path

import pytest

from dicomnode.config import Config, load_config
from dicomnode.config.listener import StowSettings, StowUser
from dicomnode.config.tls import ClientTls, ServerTls
from dicomnode.dicom.gate import RADIOGRAPH_CLASSES
from dicomnode.dicom.syntaxes import DECODABLE
from dicomnode.errors import ConfigError
from dicomnode.node.addressing import recipients, summary_recipients
from dicomnode.node.probing import CLASS_OF
from tests.node.harness import image

ROOT = Path(__file__).parents[2]
PACS = '[[destinations]]\nname = "pacs"\n'
DIMSE = PACS + 'host = "pacs"\nport = 104\nae_title = "PACS"\n'
WEB = PACS + 'url = "https://pacs/dicom-web"\n'
STOW = "[listener.stow]\n"
USERS = 'users = [{ name = "a", password = "hunter2-hunter2-hunter2" }]\n'


def load(folder, content):
    (path := folder / "node.toml").write_text(content)
    return load_config(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PACS + 'url = "pacs/dicom-web"', "url should be like"),
        (PACS + 'url = "ftp://pacs"', "url should be like"),
        (PACS + 'url = "http://pacs/dicom web"', "url should be like"),
        (PACS + 'url = "http://pacs:99999"', "out of range"),
        (PACS + 'url = "http://me:hunter2@pacs"', "use username and password"),
        (PACS + 'url = "http://pacs"\ntls = {}', "must start with https"),
        (WEB + 'host = "other"', "either url, or host"),
        (WEB + "commitment = true", "commitment is asked by DIMSE"),
        (WEB + 'password = "hunter2"', "username and password, or token"),
        (WEB + 'token = "hunter2\\r\\nHost: other"', "ASCII without spaces"),
        (DIMSE + 'token = "hunter2"', "for a destination with url"),
        (DIMSE + 'tls = { key = "a.key" }', "a key needs its certificate"),
        (DIMSE + "tls = { verify = false }", "tls.verify: no such key"),
        (DIMSE + 'match = { Stationname = "A" }', "did you mean StationName"),
        (DIMSE + "unless = {}", "would hold back every image"),
        (STOW, "users: missing"),
        (STOW + 'users = [{ name = "a", password = "hunter2" }]', "16 characters or more"),
        (STOW + USERS + 'host = "0.0.0.0"', "passwords need TLS"),
    ],
)
def test_an_error_names_the_fix_and_no_secret(tmp_path, content, message):
    with pytest.raises(ConfigError, match=message) as caught:
        load(tmp_path, content)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("ending", ["", "/", "/studies", "/studies/ "])
def test_a_url_is_the_same_however_it_ends(tmp_path, ending):
    config = load(tmp_path, PACS + f'url = "https://pacs/dicom-web{ending}"\ntoken = "hunter2"')
    [web] = config.destinations
    assert (web.url, web.port, web.tls) == ("https://pacs/dicom-web", 443, ClientTls())
    assert Config(**config.model_dump()) == pickle.loads(pickle.dumps(config)) == config
    assert "hunter2" not in repr(config)


def test_the_forwarding_example_sends_each_result_only_where_its_rules_allow():
    destinations = load_config(ROOT / "config/pacs-forwarding.toml").destinations
    own, other = image(StationName="room2-left"), image(StationName="ROOM1")
    research = image(StationName="ROOM2", StudyDescription="A research visit")
    assert recipients(destinations, own, "ORTHANC")["picture"] == ("room 2",)
    for header in (other, research, None):
        usual = dict.fromkeys(["sr", "seg", "source_copy"], ("pacs",))
        assert recipients(destinations, header, "ORTHANC") == usual
    assert recipients(destinations[1:], other, "ORTHANC") == dict.fromkeys(usual, ())


def test_the_hospital_example_gives_a_summary_only_where_every_image_may_go():
    config = load_config(ROOT / "config/hospital-tls.toml")
    assert config.listener.tls.client_ca == ROOT / "config/tls/hospital-ca.pem"
    perio = (image(InstitutionalDepartmentName="Periodontology"), "PACS")
    assert summary_recipients(config.destinations, [perio] * 2) == ("pacs", "periodontology")
    for other in (image(), None):
        assert summary_recipients(config.destinations, [perio, (other, "PACS")]) == ("pacs",)


def test_the_manual_lists_every_key():
    page = (ROOT / "docs/connecting.md").read_text(encoding="utf-8")
    models = (ServerTls, ClientTls, StowSettings, StowUser)
    assert [key for model in models for key in model.model_fields if f"`{key}`" not in page] == []


def test_the_conformance_statement_lists_the_classes_and_the_syntaxes_in_their_order():
    page = (ROOT / "docs/conformance.md").read_text(encoding="utf-8")
    listed = re.findall(r"\| (1\.2\.840[\d.]+) \|", page)
    assert set(listed) >= {*RADIOGRAPH_CLASSES, *CLASS_OF.values()}
    assert [each for each in listed if each in DECODABLE] == list(DECODABLE)
