"""A progress bar that appears only once work has taken a while, and never when output is piped."""

import threading
import time
from typing import Any, Self

_PATIENCE = 1.5  # seconds


class ProgressBar:
    """Use it as a context manager, and call `advance` from any thread."""

    def __init__(self, total: int | None, unit: str) -> None:
        self._total, self._unit, self._done = total, unit, 0
        self._due, self._lock = time.monotonic() + _PATIENCE, threading.Lock()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, count: int = 1) -> None:
        """Count that many more as done."""
        with self._lock:
            self._done += count
            if self._bar is not None:
                self._bar.update(count)
            elif time.monotonic() > self._due and self._done != self._total:
                from tqdm.auto import tqdm

                unit = f" {self._unit}"
                self._bar = tqdm(
                    total=self._total, initial=self._done, unit=unit, disable=None, leave=False
                )
