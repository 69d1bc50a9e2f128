"""The log of bad samples that were passed over."""

from recfeed._base import checks
from recfeed._base.errors import Error
from recfeed._base.fork import ForkSafeLock
from recfeed._base.log import logger

_MOST_LISTED = 1000
# Threads may share a FaultLog. The lock is not its attribute, because the log gets pickled.
_counting = ForkSafeLock()


class FaultLog:
    """Counts and lists the bad samples that `on_error` passes over, and enforces `max_errors`."""

    def __init__(self, policy: str, max_errors: int | None) -> None:
        self.policy = policy
        self.max_errors = (
            None if max_errors is None else checks.integer("max_errors", max_errors, 0)
        )
        self.errors: list[Error] = []
        self.count = 0

    def pass_over(self, error: Error, earlier: int) -> None:
        """Logs `error`, or raises it if `earlier`, this pass's count so far, is at the cap."""
        if self.max_errors is not None and earlier >= self.max_errors:
            error.add_note(f"More than max_errors={self.max_errors} bad samples in this epoch.")
            raise error
        with _counting:
            is_first = not self.count
            self.count += 1
            if len(self.errors) < _MOST_LISTED:
                self.errors.append(error)
        if is_first:
            logger.warning(
                "%s (passed over, as on_error=%r asks; .errors lists this one and any more)",
                error,
                self.policy,
                extra={"passed_over": True},
            )
