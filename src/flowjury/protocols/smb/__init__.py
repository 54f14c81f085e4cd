"""SMB 1 to 3, on port 445 or in a NetBIOS session."""

from flowjury.protocols.declaration import CLIENT, Parser, Pattern, Protocol
from flowjury.protocols.fields import Count, Flag, Text
from flowjury.protocols.smb.codes import ACTIONS, DISPOSITIONS, SHARE_TYPES, STATUSES

# fmt: off
SMB = Protocol(
    "smb",
    "A log-on, a share that is connected, or something done to a file or pipe, with its result. "
    "An open file's first read and first write are events, as are the first at its start.",
    parts=2,
    finish="flowjury.protocols.smb.derived:finish",
    zeek=("smb_files", "smb_mapping"),
    eve=("smb",),
    adapt="flowjury.protocols.smb.derived:adapt",
    fields=(
        Text("action", f"One of {', '.join(ACTIONS.values())}.", names=ACTIONS,
             zeek="action", eve="smb.command"),
        Count("version", "1, or 2 for SMB 2 and 3."),
        Text("path", "The share with its server, such as `\\\\files\\ADMIN$`.",
             zeek="path", eve=("smb.share", "smb.named_pipe")),
        Text("share", "The share's name alone, in upper case."),
        Text("share_type", "DISK, PIPE or PRINT.", names=SHARE_TYPES,
             zeek="share_type", eve="smb.share_type"),
        Text("name", "The file or pipe within its share, with no backslash in front. In a "
             "renaming, its new name.", zeek="name", eve=("smb.rename.to", "smb.filename")),
        Text("prev_name", "The name that a renamed file had.",
             zeek="prev_name", eve="smb.rename.from"),
        Text("disposition", "Whether an opening may create or overwrite the file, such as "
             "FILE_OPEN or FILE_OVERWRITE_IF.", names=DISPOSITIONS, eve="smb.disposition"),
        Flag("write_access", "Whether an opening asks for the right to change the contents."),
        Count("size", "The bytes in the file when it was opened.", zeek="size", eve="smb.size"),
        Text("file_type", "What the first bytes that are read or written show, in the words of "
             "HTTP's `response_body_type`."),
        Text("username", "The account of an SMB 1 log-on that has no security token. Other "
             "log-ons are also `ntlm` or `kerberos` events."),
        Text("native_os", "The system that the client names in an SMB 1 log-on.",
             eve="smb.request.native_os"),
        Flag("guest", "Whether a log-on was accepted only as a guest's."),
        Text("status", "The reply's status, such as STATUS_ACCESS_DENIED.", names=STATUSES,
             eve="smb.status"),
        Flag("success", "Whether the server did as it was asked."),
        Text("content", "The file's first 256 bytes.", secret=True),
        Text("access", "How an EVE record says that a file was opened.", secret=True,
             eve="smb.access"),
    ),
)
# fmt: on

PARSER = Parser(
    "flowjury.protocols.smb.parser",
    patterns=(
        Pattern(rb"\x00...[\xfc-\xff]SMB"),
        Pattern(rb"\x81\x00\x00.\x20[A-P]{8}", CLIENT),  # NetBIOS's session request
        Pattern(rb"[\x82\x85]\x00\x00\x00\x00...[\xfc-\xff]SMB"),
    ),
)
