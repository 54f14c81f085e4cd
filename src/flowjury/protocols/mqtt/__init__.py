"""MQTT: connects, and a sample of what is published."""

from flowjury.protocols.declaration import CLIENT, SERVER, Parser, Pattern, Protocol
from flowjury.protocols.fields import Count, Flag, Text

SAMPLE_SECONDS, SAMPLE_SIZE = 60, 24

# fmt: off
MQTT = Protocol(
    "mqtt",
    "An MQTT connect with its result, or a publish. Of the publishes in packets, a connection "
    f"gives up to {SAMPLE_SIZE} in {SAMPLE_SECONDS} s: the first for each topic and order of size.",
    parts=2,
    finish="flowjury.protocols.mqtt.derived:finish",
    zeek=("mqtt_connect", "mqtt_publish"),
    eve=("mqtt",),
    adapt="flowjury.protocols.mqtt.derived:adapt",
    fields=(
        Text("command", "CONNECT or PUBLISH.", names={1: "CONNECT", 3: "PUBLISH"}),
        Text("client_id", "The identifier that the client gives itself.",
             zeek="client_id", eve="mqtt.connect.client_id"),
        Text("user", "The user's name, without any parameters after a question mark.",
             eve="mqtt.connect.username"),
        Count("return_code", "The broker's answer to a connect, which is 0 if it accepts.",
              eve="mqtt.connack.return_code"),
        Flag("auth_success", "Whether a login was accepted. Null if that was not seen, or if the "
             "connect was refused for another reason."),
        Text("topic", "The topic of a publish.", zeek="topic", eve="mqtt.publish.topic"),
        Count("payload_len", "The bytes of the message that is published.", zeek="payload_len"),
        Flag("from_client", "Whether the client publishes, and not the broker.",
             zeek="from_client"),
        Text("connect_status", "Zeek's words for the return code.",
             zeek="connect_status", secret=True),
        Count("credentials", "A short hash of the user and the password, which tells a new guess "
              "from a retry. Only packets give it.", secret=True),
    ),
)
# fmt: on

_LENGTHS = (rb"[\x00-\x7f]", rb"[\x80-\xff][\x00-\x7f]", rb"[\x80-\xff]{2}[\x00-\x7f]")
PARSER = Parser(
    "flowjury.protocols.mqtt.parser",
    patterns=(
        *(
            Pattern(rb"\x10%b\x00%b" % (length, name), CLIENT)
            for length in _LENGTHS
            for name in (rb"\x04MQTT", rb"\x06MQIsdp")
        ),
        Pattern(rb"\x20\x02[\x00\x01][\x00-\x05]", SERVER),
        Pattern(rb"\x20[\x03-\x7f][\x00\x01][\x00\x80-\x9f].", SERVER),
        *(Pattern(rb"[\x30-\x35]%b\x00[\x03-\xff][\w$/][ -~]{2}" % size) for size in _LENGTHS[:2]),
    ),
)
