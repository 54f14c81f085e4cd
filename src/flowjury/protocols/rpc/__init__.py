"""DCE/RPC, over TCP and in SMB's named pipes."""

from flowjury.protocols.declaration import CLIENT, SERVER, Parser, Pattern, Protocol
from flowjury.protocols.fields import Count, Flag, Text

FAULTS = {
    0x00000005: "access_denied",
    0x000006D8: "cannot_perform",
    0x000006E4: "cannot_support",
    0x000006F7: "bad_stub_data",
    0x00000721: "security_package_error",
    0x1C00000D: "cancelled",
    0x1C00001A: "context_mismatch",
    0x1C00001C: "invalid_presentation_context",
    0x1C010002: "operation_out_of_range",
    0x1C010003: "unknown_interface",
    0x1C01000B: "protocol_error",
    0x1C010014: "server_too_busy",
}

# fmt: off
RPC = Protocol(
    "rpc",
    "A remote procedure call with its reply, or the binding of an interface.",
    parts=2,
    finish="flowjury.protocols.rpc.derived:finish",
    zeek=("dce_rpc",),
    eve=("dcerpc", "smb"),
    adapt="flowjury.protocols.rpc.derived:adapt",
    fields=(
        Text("request", "`call`, or `bind`, which has no operation.", names={0: "call", 1: "bind"},
             eve=("dcerpc.request", "smb.dcerpc.request")),
        Text("uuid", "The interface's UUID. Null if its binding was not seen.",
             eve=("dcerpc.interfaces.uuid", "smb.dcerpc.interface.uuid",
                  "smb.dcerpc.interfaces.uuid")),
        Text("endpoint", "The interface's name, such as svcctl, or else its UUID.",
             zeek="endpoint"),
        Count("opnum", "The operation's number.", eve=("dcerpc.req.opnum", "smb.dcerpc.opnum")),
        Text("operation", "The operation's name, such as CreateServiceW, or else its number.",
             zeek="operation"),
        Text("named_pipe", "Where the server says that it listens: a pipe such as "
             "`\\pipe\\lsass`, or a TCP port.", zeek="named_pipe"),
        Text("pipe", "The pipe that the client opened, such as samr."),
        Flag("success", "Whether the server accepted the binding, or ran the call with no fault."),
        Text("fault", "Why the server did not run the call, such as access_denied.", names=FAULTS),
        Count("return_code", "What a named operation returned, where 0 is success. Null if the "
              "reply is encrypted."),
        Text("response", "The type of reply that an EVE record gives.", secret=True,
             eve=("dcerpc.response", "smb.dcerpc.response")),
    ),
)
# fmt: on

PARSER = Parser(
    "flowjury.protocols.rpc.parser",
    patterns=tuple(
        Pattern(rb"\x05[\x00\x01]%b.[\x00\x01\x10\x11][\x00-\x03]\x00\x00" % types, sender)
        for types, sender in (
            (rb"[\x00\x0b\x0e\x10]", CLIENT),
            (rb"[\x02\x03\x0c\x0d\x0f]", SERVER),
        )
    ),
)
