"""The JSON-RPC that miners speak to pools: Stratum, and XMRig's and Ethereum's dialects."""

from flowjury.protocols.declaration import Parser, Pattern, Protocol
from flowjury.protocols.fields import Text

LOGINS = ("login", "mining.authorize", "eth_submitLogin", "eth_login")
FROM_MINER = (
    *LOGINS,
    *("mining.submit", "mining.subscribe", "mining.hello", "mining.configure", "submit"),
    *("mining.extranonce.subscribe", "mining.suggest_difficulty", "mining.suggest_target"),
    *("eth_getWork", "eth_submitWork", "eth_submitHashrate"),
)
METHODS = (*FROM_MINER, "job", "mining.notify", "mining.set_difficulty", "mining.set_target")

# fmt: off
MINING = Protocol(
    "mining",
    "A miner's login to a pool, or a connection's first use of another method of mining.",
    fields=(
        Text("method", "The method, such as login, mining.authorize or mining.notify.",
             names=dict(enumerate(METHODS))),
        Text("user", "The wallet or account, often with a worker's name after a dot."),
        Text("worker", "The name of the worker or rig, where it is given apart."),
        Text("agent", "The miner's software."),
    ),
)
# fmt: on

PARSER = Parser("flowjury.protocols.mining.parser", patterns=(Pattern(rb'\{[\s"]'),))
