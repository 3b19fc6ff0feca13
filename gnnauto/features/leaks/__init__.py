"""Finding what would make a score too good to be true."""

from gnnauto.features.leaks.finding import Leak, LeakWarning, check_no_leak, find_leaks
from gnnauto.features.leaks.twins import check_no_twins, record_groups

__all__ = ["Leak", "LeakWarning", "check_no_leak", "check_no_twins", "find_leaks", "record_groups"]
