"""Cursor, the editor and its CLI."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.hosts import protocol
    from memory_bank.hosts.cursor import events, install, samples, transcript, via_claude

    _: tuple[protocol.Events, protocol.Transcript, protocol.Install, protocol.Samples]
    _ = (events, transcript, install, samples)
    _ = (via_claude, transcript, install, samples)
