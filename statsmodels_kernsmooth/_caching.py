"""A cached property that takes no lock.

In Python 3.11 the standard one holds a single lock for all instances of a class, so fits in
different threads would wait for each other, and could deadlock.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        """Compute an attribute on first use, and keep it on the instance."""

        def __init__(self, function: Callable[[Any], Any]) -> None:
            self.function, self.__doc__ = function, function.__doc__

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            value = vars(instance)[self.function.__name__] = self.function(instance)
            return value


__all__ = ["cached_property"]
