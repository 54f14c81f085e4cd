"""Tells from the sizes of its packets whether an SSH session got past the login (RFC 4252).

Once keys are agreed, the client asks for authentication and the server accepts, in two short
packets. From there on the server answers each try, with a list of methods or with success.
"""

from flowjury.kernel import Record, kernel
from flowjury.packets import layout

_KEY_EXCHANGE_TURNS = 4  # at least, up to the client's request
_LEAST_SUCCESS, _LEAST_ACCEPT, _MOST_ACCEPT = 20, 36, 128
_LONG = 255  # bytes: no request for the service, and no refusal, is as long
_SUCCESS_SHORTER_BY = 16


@kernel
def follow(flow: Record, packet: Record, forward: bool, opens_turn: bool) -> None:
    """Call it for each packet with data, before the flow counts its turn."""
    size = packet.payload
    if forward:
        flow.ssh_request = min(size, _LONG)
        return
    whole = opens_turn and size % 4 == 0 and packet.app != layout.SSH
    if not flow.ssh_accept:
        asked = flow.turns >= _KEY_EXCHANGE_TURNS and size <= flow.ssh_request < _LONG
        if whole and asked and _LEAST_ACCEPT <= size <= _MOST_ACCEPT:
            flow.ssh_accept = size
        return
    flow.ssh_replies = min(flow.ssh_replies + opens_turn, 2)
    # Success is one byte and the acceptance 17, so under any cipher success is 16 bytes shorter,
    # and no refusal is. Should it share a packet, the session's own data follows. Only the first
    # answer can be long without a login, since it may hold a banner.
    succeeded = whole and _LEAST_SUCCESS <= size <= flow.ssh_accept - _SUCCESS_SHORTER_BY
    flow.logged_in = succeeded or (size >= _LONG and flow.ssh_replies == 2)
