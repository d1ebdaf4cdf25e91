"""A password is never shown, however it is written."""

import pytest

from gpubuild.core import redact
from support.commands import gpubuild
from support.servers import Proxy, Site, tar_of
from support.stand_ins import stand_in_toolkit

PASSWORDS = [f"Xyzzy{mark}Plugh" for mark in ("/", "#", "?", "[", "@/", " ")]


def everything_shown(user, *arguments, expect):
    toolkit = stand_in_toolkit(user.home / "cuda", "12.4")
    options = ["--python", user.target.python, "--cuda-root", toolkit, "-v", "--json"]
    result = gpubuild("pycuda", *options, *arguments, expect=expect)
    return (repr(result) + "".join(log.read_text() for log in user.cache.glob("logs/*/*"))).lower()


@pytest.mark.slow
@pytest.mark.parametrize("password", PASSWORDS)
def test_a_source_with_an_unescaped_password_is_fetched_in_secret(user, serve, password):
    site = serve(Site(password=password))
    site.put("/x.tar.gz", tar_of({"x/setup.py": ""}))
    source = f"http://me:{password}@{site.host}/x.tar.gz"
    shown = everything_shown(user, "--source", source, "--version", "2025.1", "--dry-run", expect=None)
    assert "xyzzy" not in shown and "plugh" not in shown and (user.downloads / "x.tar.gz").exists()


@pytest.mark.slow
@pytest.mark.parametrize("variable", ["PIP_INDEX_URL", "https_proxy"])
def test_the_resolver_shows_no_part_of_one(user, site, variable):
    user.set(PIP_INDEX_URL="https://127.0.0.1:1/")
    user.set(**{variable: f"http://me:Xyzzy/#?[@Plugh@{site.host}/"})
    shown = everything_shown(user, expect=3)
    assert "download-failed" in shown and "xyzzy" not in shown and "plugh" not in shown


def test_a_proxy_with_an_unescaped_password_works(user, serve, authority, wheel):
    site = serve(Site(authority.server_context()))
    proxy = serve(Proxy(site, password="Xyzzy/#Plugh"))
    site.publish(wheel)
    user.set(PIP_INDEX_URL=f"{proxy.inner_url}/simple", PIP_CERT=authority.file)
    user.set(https_proxy=f"me:{proxy.password}@{proxy.host}")
    assert user.package().name == wheel.name


@pytest.mark.parametrize("password", ["a/b", "a#b", "a?b", "12/b", "a@b.c/d"])
def test_one_that_was_never_announced_is_masked_too(password):
    assert redact.redact(f"see https://me:{password}@host/x now") == "see https://****@host/x now"


@pytest.mark.parametrize(
    ("url", "stored"),
    [
        *((f"https://me:{each}@host/x.tgz?key=1", "https://host/x.tgz") for each in [*PASSWORDS, "12/b"]),
        ("https://first.last:12/b@host/x.tgz", "https://host/x.tgz"),
        ("https://token@host:8/x.tgz?key=1#sha256=ab", "https://host:8/x.tgz#sha256=ab"),
        ("https://files.example:8/x.tgz?as=me@example", "https://files.example:8/x.tgz"),
        ("https://host:8/@team/x.tgz", "https://host:8/@team/x.tgz"),
        ("https://host/t/token/x@1.tgz", "https://host/x@1.tgz"),
        ("/home/me/what?/a:b@c", "/home/me/what?/a:b@c"),
    ],
)
def test_an_address_can_be_stored_without_its_secrets(url, stored):
    assert redact.without_secrets(url) == stored


@pytest.mark.parametrize(
    "userinfo", ["me:Xyzzy", "git:Xyzzy", "Xyzzy", "me:Xy/zzy", "me:12/Xyzzy", "git@Xyzzy:Xyzzy"]
)
def test_the_password_in_a_git_address_is_masked(userinfo):
    masked = redact.redact(f"git+https://{userinfo}@example.test/toy.git")
    assert masked == "git+https://****@example.test/toy.git"
