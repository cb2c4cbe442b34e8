"""A real OpenID Connect issuer on loopback: discovery, keys, and tokens signed with them."""

import json
import threading
import time
from contextlib import contextmanager

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from tenure.server.options import Oidc
from tests.servers.prometheus import serving

_MAKERS = {
    "RS256": lambda: rsa.generate_private_key(65537, 2048),
    "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate,
}


class Issuer:
    def __init__(self):
        self.url, self.keys, self.listed, self.about = "", {}, [], {}
        self.status, self.asked = 200, 0
        self.answering = threading.Event()
        self.answering.set()
        self.add_key("one")

    def settings(self, **others):
        return Oidc(issuer=self.url, audience="tenure", **others)

    def add_key(self, key_id, algorithm="ES256", *, listed=True):
        key = _MAKERS[algorithm]()
        self.keys[key_id] = key, algorithm
        if listed:
            public = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
            self.listed.append(public | {"kid": key_id})

    def claims(self, **changes):
        usual = {"iss": self.url, "aud": "tenure", "exp": int(time.time()) + 600, "sub": "alice"}
        claims = usual | {"tenure_role": "tenant", "tenure_tenant": "a"} | changes
        return {name: value for name, value in claims.items() if value is not None}

    def token(self, key_id="one", *, naming=None, **changes):
        key, algorithm = self.keys[key_id]
        return jwt.encode(self.claims(**changes), key, algorithm, {"kid": naming or key_id})

    def reply(self, request):
        if request.path == "/realm/keys":
            return 200, {}, json.dumps({"keys": self.listed})
        assert request.path == "/realm/.well-known/openid-configuration"
        self.asked += 1
        self.answering.wait()
        return self.status, {}, json.dumps({"issuer": self.url, "jwks_uri": f"{self.url}/keys"} | self.about)


@contextmanager
def issuing():
    issuer = Issuer()
    with serving(issuer.reply) as address:
        issuer.url = f"http://{address}/realm"
        try:
            yield issuer
        finally:
            issuer.answering.set()
