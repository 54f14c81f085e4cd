"""Adds one packet to its flow."""

from flowjury.flows.meter import handshake, ssh
from flowjury.flows.meter.records import GAVE_NO_NAME, SENT_ACK, SENT_SYN, TOOK_PART
from flowjury.kernel import Record, kernel
from flowjury.packets import layout
from flowjury.packets.layout import ACK, FIN, RST, SYN, TCP

PAUSE = 1.0  # seconds of silence that end a subflow or a bulk
IDLE = 5.0  # seconds of silence that end an active period
BULK_PACKETS = 4


@kernel(inline=True)
def observe(sample: Record, value: float) -> None:
    sample.low = min(sample.low, value) if sample.count else value
    sample.high = max(sample.high, value)
    sample.count += 1
    sample.total += value
    sample.squares += value * value


@kernel(inline=True)
def add_packet(flow: Record, packet: Record, forward: bool) -> None:
    side = flow.fwd if forward else flow.bwd
    time = packet.time
    if flow.fwd.payload.count:
        _add_gap(flow, time)
    if side.payload.count:
        observe(side.gaps, max(time - side.latest, 0) / 1e9)
    else:
        side.first_window, side.first_sequence = packet.window, packet.sequence
        side.header_min, side.direction = packet.header, packet.direction
    side.latest = max(side.latest, time)
    observe(side.payload, packet.payload)
    side.bytes += packet.size
    side.header_bytes += packet.header
    if packet.header:
        side.header_min = min(side.header_min, packet.header)
    if packet.payload:
        _add_data(flow, side, packet, forward)
    if packet.protocol == TCP:
        _add_flags(flow, side, packet)
        if flow.handshake:
            flow.handshake = handshake.next_step(flow, packet, forward)
    else:
        side.seen = TOOK_PART
    if packet.app and not flow.app:
        flow.app = packet.app
    if packet.hints:
        _add_hints(flow, packet, forward)
    flow.last_clock = packet.clock
    flow.unreported += 1


@kernel(inline=True)
def _add_gap(flow: Record, time: int) -> None:
    gap = max(time - flow.end, 0) / 1e9
    observe(flow.gaps, gap)
    flow.pauses += gap > PAUSE
    if gap > IDLE:
        end_active_period(flow)
        observe(flow.idle, gap)
        flow.active_start = time
    flow.end = max(flow.end, time)


@kernel
def end_active_period(flow: Record) -> None:
    if flow.end > flow.active_start:
        observe(flow.active, (flow.end - flow.active_start) / 1e9)


@kernel(inline=True)
def _add_data(flow: Record, side: Record, packet: Record, forward: bool) -> None:
    time = max(packet.time, flow.last_data)
    gap = (time - flow.last_data) / 1e9
    side.data_packets += 1
    if not flow.turns:
        flow.server_first = not forward
    opens_turn = not flow.turns or forward != flow.forward_turn
    if flow.app == layout.SSH and not flow.logged_in:
        ssh.follow(flow, packet, forward, opens_turn)
    if opens_turn:
        flow.turns += 1
        flow.forward_turn, flow.turn_start, flow.run_packets = forward, time, 0
    if gap > PAUSE or not flow.run_packets:
        flow.run_start, flow.run_packets, flow.run_bytes = time, 0, 0
    ahead = (packet.sequence + packet.payload - side.data_sequence) & 0xFFFFFFFF
    # Keep-alives and retransmissions say nothing new.
    if packet.protocol != TCP or side.data_packets == 1 or 0 < ahead < 1 << 31:
        side.data_sequence = packet.sequence + packet.payload
        side.monologue = max(side.monologue, (time - flow.turn_start) * 1e-9)
    flow.run_packets += 1
    flow.run_bytes += packet.payload
    flow.last_data = time
    if flow.run_packets == BULK_PACKETS:
        side.bulks += 1
        side.bulk_packets += BULK_PACKETS
        side.bulk_bytes += flow.run_bytes
        side.bulk_seconds += (time - flow.run_start) / 1e9
    elif flow.run_packets > BULK_PACKETS:
        side.bulk_packets += 1
        side.bulk_bytes += packet.payload
        side.bulk_seconds += gap


@kernel(inline=True)
def _add_flags(flow: Record, side: Record, packet: Record) -> None:
    flags = packet.flags
    flow.fins += flags & FIN != 0
    flow.syns += flags & SYN != 0
    flow.resets += flags & RST != 0
    flow.acks += flags & ACK != 0
    side.pushes += flags & layout.PSH != 0
    if flags & (layout.URG | layout.ECE | layout.CWR):
        side.urgents += flags & layout.URG != 0
        flow.eces += flags & layout.ECE != 0
        flow.cwrs += flags & layout.CWR != 0
    side.seen |= flags | (0 if flags & RST else TOOK_PART)
    if flags & (SYN | ACK | RST) == ACK:
        side.seen |= SENT_ACK
        side.zero_windows += packet.window == 0
    elif flags & (SYN | ACK | RST) == SYN:
        side.seen |= SENT_SYN


@kernel
def _add_hints(flow: Record, packet: Record, forward: bool) -> None:
    hints = packet.hints
    flow.fragments += hints & layout.FRAGMENT != 0
    if hints & (layout.OWN_NAME | layout.NAMELESS) and not flow.own_name:
        _add_name(flow, flow.fwd if forward else flow.bwd, packet)
    if not forward:
        flow.grants += hints & layout.GRANT != 0
        flow.logged_in |= hints & layout.SHELL != 0
        if hints & layout.DENIAL:
            _add_denial(flow, packet)
    elif hints & layout.PASSWORD:
        if flow.passwords == flow.reported.passwords:
            flow.reported.form_guesses = flow.form_guesses
        flow.passwords += 1
        flow.form_guesses += hints & layout.GUESS != 0
    flow.dns_answers += packet.app == layout.DNS and hints & layout.REPLY != 0
    if hints & layout.ECHO_DATA:
        bit = 1 << (packet.digest & 63)
        flow.echo_variety += flow.echo_seen & bit == 0
        flow.echo_seen |= bit
    if hints & layout.ECHO and not hints & layout.REPLY:
        flow.echo_sequence, flow.echo_digest = packet.sequence, packet.digest
    elif hints & layout.ECHO and flow.echo_digest and packet.sequence == flow.echo_sequence:
        flow.echo_mismatches += packet.digest != flow.echo_digest


@kernel(inline=True)
def _add_name(flow: Record, side: Record, packet: Record) -> None:
    # Only the client's first request or hello counts. What looks like one after it, or comes from
    # the server, or lies in a mail or the like, may be part of a body.
    is_server = side.seen & (SYN | SENT_SYN) == SYN
    is_carried = packet.app == layout.HTTP and flow.app != layout.HTTP
    if packet.hints & layout.NAMELESS:
        side.seen |= GAVE_NO_NAME
    elif not (side.seen & GAVE_NO_NAME or is_server or is_carried):
        flow.name, flow.own_name = packet.name, True


@kernel(inline=True)
def _add_denial(flow: Record, packet: Record) -> None:
    # The first denial since the last record notes where these counts stood. Until one comes their
    # `reported` values are stale, so `batch` reads them only in a record with new denials.
    if flow.denials == flow.reported.denials:
        flow.reported.guesses, flow.reported.opaque_denials = flow.guesses, flow.opaque_denials
    flow.denials += 1
    flow.guesses += packet.hints & layout.GUESS != 0
    is_page = flow.app == layout.HTTP and packet.app != layout.HTTP  # its status has been counted
    flow.opaque_denials += packet.hints & layout.OPAQUE != 0 and not is_page


@kernel
def add_lookup(flow: Record, lookup: Record) -> None:
    """The flow keeps the busiest domain that it has asked about since its last record."""
    if lookup.domain_bytes >= flow.domain_bytes or flow.dns_queries == flow.reported.dns_queries:
        flow.domain, flow.domain_bytes = lookup.domain, lookup.domain_bytes
        flow.domain_names, flow.domain_unusual = lookup.domain_names, lookup.domain_unusual
    flow.dns_queries += 1
    flow.dns_name_max = max(flow.dns_name_max, lookup.length)
    flow.dns_name_total += lookup.length
    flow.dns_entropy_total += lookup.entropy
