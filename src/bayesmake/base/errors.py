"""These are the ways in which a step ends without a result. None of them shows a traceback."""

import errno
import signal


class UserError(Exception):
    """The user can mend this. Each problem says where, what is wrong, and what to write."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        return "\n".join(self.problems)


class NotApplicable(Exception):
    """A check does not suit this model. The report gives the reason, and nothing fails."""


class Interrupted(UserError):
    """The machine stopped the work (a signal, no memory, no disk), so on a cluster it is worth another try."""


def raise_if_killed(who: str, status: int) -> None:
    """A process's status is negative when a signal ended it."""
    if status < 0:
        hint = " The machine may have run out of memory." * (-status == signal.SIGKILL)
        raise Interrupted(f"{who} was stopped by the system ({signal.strsignal(-status)}).{hint}")


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def cannot_write(error: OSError) -> str:
    return "The disk is full." if is_disk_full(error) else f"{error.filename or 'A file'}: {error.strerror or error}."
