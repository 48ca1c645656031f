"""Which JWTs `JwtLogin` admits, and as whom."""

import base64
import time

import jwt
import pytest
from starlette.requests import HTTPConnection

from flue_workers import JwtLogin, Refusal
from tests.users.issuer import Issuer


@pytest.fixture
def issuer():
    with Issuer() as issuer:
        yield issuer


def log_in(issuer, token, *, kind="http", in_url=False, **options):
    scope = {
        "type": kind,
        "headers": [] if in_url else [(b"authorization", f"Bearer {token}".encode())],
        "query_string": f"token={token}".encode() if in_url else b"",
    }
    return JwtLogin(issuer.jwks_url, issuer=issuer.url, audience="copilot", **options)(HTTPConnection(scope))


def status_of(issuer, token, **options):
    with pytest.raises(Refusal) as raised:
        log_in(issuer, token, **options)
    return raised.value.status


def test_the_named_claims_make_the_principal(issuer):
    ends = int(time.time()) + 60
    token = issuer.sign("auth0|7", org=42, admin=True, role="manager", jti="1", exp=ends)
    user = log_in(issuer, token, tenant="org", staff="admin", claims=["role"])
    assert (user.tenant, user.subject, user.staff, user.expires_at) == ("42", "auth0|7", True, ends)
    assert user.claims == {"role": "manager"}
    plain = log_in(issuer, token)
    assert (plain.tenant, plain.staff) == ("default", False)
    assert not log_in(issuer, issuer.sign("ada", admin="false"), staff="admin").staff


def test_a_refreshed_token_is_the_same_caller(issuer):
    tokens = [issuer.sign("ada", role="customer", jti=str(n), iat=int(time.time()) - n) for n in (1, 2)]
    assert log_in(issuer, tokens[0]).caller == log_in(issuer, tokens[1]).caller


@pytest.mark.parametrize(
    "claims",
    [
        {"iss": "https://other.example"},
        {"aud": "other"},
        {"aud": None},
        {"exp": 1},
        {"exp": None},
        {"sub": None},
        {"sub": ""},
        {"nbf": 2**40},
        {"org": None},
    ],
    ids=str,
)
def test_a_token_with_a_wrong_or_missing_claim_is_refused(issuer, claims):
    assert status_of(issuer, issuer.sign("ada", **{"org": "acme"} | claims), tenant="org") == 401


def test_a_token_that_the_issuer_did_not_sign_is_refused(issuer):
    claims, secret = issuer.claims("ada"), b"s" * 32
    issuer.published.append({"kid": "shared", "kty": "oct", "k": base64.urlsafe_b64encode(secret).decode()})
    with Issuer() as other:
        forged = jwt.encode(claims, other.keys["first"], "ES256", {"kid": "first"})
    unsigned = jwt.encode(claims, None, "none", {"kid": "first"})
    symmetric = [jwt.encode(claims, secret, "HS256", {"kid": kid}) for kid in ("first", "shared")]
    assert [status_of(issuer, token) for token in (forged, unsigned, *symmetric, "a.b.c", "é")] == [401] * 6


def test_only_a_socket_may_carry_its_token_in_the_url(issuer):
    assert log_in(issuer, issuer.sign("ada"), in_url=True) is None
    assert log_in(issuer, issuer.sign("ada"), in_url=True, kind="websocket").subject == "ada"


def test_a_new_key_is_fetched_and_the_known_ones_outlast_an_outage(issuer, monkeypatch):
    issuer.is_down = True
    assert status_of(issuer, issuer.sign("ada")) == 503
    issuer.is_down = False
    assert log_in(issuer, issuer.sign("ada"))

    issuer.add_key("second")
    assert [status_of(issuer, issuer.sign("ada", key="second")) for _ in range(5)] == [401] * 5
    assert issuer.fetches == 2, "unknown keys must not each cause a fetch"
    clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 31)
    assert log_in(issuer, issuer.sign("ada", key="second"))

    issuer.is_down = True
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 3600)
    assert log_in(issuer, issuer.sign("ada", key="second")) and log_in(issuer, issuer.sign("ada"))
    assert issuer.fetches == 4
