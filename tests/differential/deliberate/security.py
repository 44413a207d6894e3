"""Users, logins and quotas."""

from differential.deliberate.rules import Deliberate, Rule
from differential.deliberate.terms import (
    CLOSES,
    INVALID,
    OK,
    asks,
    code,
    has_user_twice,
    repeats,
    trying,
)

DIFFERENCES = [
    Deliberate(
        "There are no quotas on `controller_mutation_rate` or for an `ip`, and an entity may not "
        "have a type twice. Each gets `INVALID_REQUEST`, so that no limit is stored and not "
        "enforced.",
        code("AlterClientQuotas", OK, INVALID, asks("Key", "controller_mutation_rate")),
        Rule(
            "AlterClientQuotas",
            "Entries",
            when=repeats("Entity", lambda part: part["EntityType"]),
            parts=True,
        ),
    ),
    Deliberate(
        "One request may set both of a user's credentials, so that a password changes at once for "
        "both mechanisms.",
        code("AlterUserScramCredentials", "DUPLICATE_RESOURCE", OK, has_user_twice),
    ),
    Deliberate(
        "An unknown user gets a SCRAM challenge and fails at its proof, so that names cannot be "
        "probed. A message before any handshake gets `ILLEGAL_SASL_STATE`, where Kafka only "
        "closes; another request in mid-login closes the connection, where Kafka first answers.",
        Rule("Metadata", "ErrorCode", OK, CLOSES, trying("out of turn")),
        code(
            "SaslAuthenticate",
            "SASL_AUTHENTICATION_FAILED",
            OK,
            asks("AuthBytes", b"n,,n=nobody,r=nonce"),
        ),
        code("SaslAuthenticate", CLOSES, "ILLEGAL_SASL_STATE"),
    ),
]
