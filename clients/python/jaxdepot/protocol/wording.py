"""Channels, their history and the fleet's gaps in words, for the CLI and the pages alike."""

import shlex

from jaxdepot.protocol.fleet import Gap
from jaxdepot.protocol.releasing import Channel, ChannelChange, ChannelMove, ChannelYank
from jaxdepot.protocol.target import TRACED_WITH, UNLISTED, Target, runner_needed


def count_robots(count: int) -> str:
    """Return "1 robot" or "2,000 robots"."""
    return "1 robot" if count == 1 else f"{count:,} robots"


def what_it_serves(channel: Channel) -> str:
    """Put a channel's version, yank and rollout in words."""
    served = _version(channel.serving)
    if channel.serving != channel.version:
        served += f" (in place of the yanked version {channel.version})"
    if not (rollout := channel.rollout):
        return served
    if channel.rollout_stopped:
        return f"{served}, with the rollout of the yanked version {rollout.version} stopped"
    served += f", with version {rollout.version} for {rollout.percent}% of robots"
    if channel.halt_after:
        served += f" (it halts after failures on {count_robots(channel.halt_after)})"
    return served


def describe_change(change: ChannelChange) -> str:
    """Say what a channel serves now, and what it served before."""
    before, after = change.before, change.after
    if before is None:
        past = "It is a new channel."
    else:
        past = f"Before: {what_it_serves(before)}." if change.is_move else "Nothing changed."
    return f"{after.program}@{after.name} serves {what_it_serves(after)}. {past}"


def describe_move(move: ChannelMove) -> str:
    """Put one line of a channel's history in words."""
    if move.rollout:
        staged = f"version {move.rollout.version} for {move.rollout.percent}% of robots"
        words = f"staged {staged}, and kept version {move.version} for the rest"
    else:
        words = {
            "push": f"pushed version {move.version}",
            "rollback": f"rolled back to version {move.version}",
            "halt": f"halted the rollout, since {move.reason}, and kept version {move.version}",
        }.get(move.action, f"promoted version {move.version} for every robot")
    return words + ", forced in spite of warnings" * move.forced


def describe_yank(yank: ChannelYank) -> str:
    """Say how a yank, or its undoing, changed a channel."""
    words = f"{'yanked' if yank.yanked else 'restored'} version {yank.version}"
    if yank.staged:
        return f"{words}, which {'stopped' if yank.yanked else 'restarted'} its rollout"
    return f"{words}, which left the channel serving {_version(yank.serving)}"


def build_needed(target: Target) -> str:
    """Say which runner can build for a kind of robot, and which JAX settings those robots have."""
    settings = ", ".join(
        f"{name.removeprefix(UNLISTED)}={value}"
        for name, value in sorted(target.settings.items())
        if name != TRACED_WITH
    )
    return runner_needed(target) + f", for robots with {settings}" * bool(settings)


def push_command(gap: Gap) -> str:
    """Return the command that closes a gap, when it is run at the gap's commit."""
    label = ["--release", gap.release] if gap.release else []
    specs = gap.specs or ("MODULE:ATTR",)
    return shlex.join(["jaxdepot", "push", *specs, "--for-fleet", *label, "--no-latest"])


def _version(number: int | None) -> str:
    return f"version {number}" if number else "nothing"
