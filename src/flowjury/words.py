"""Wording that messages in every package share."""


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "port"), counted(1000, "port")
    ('1 port', '1,000 ports')
    """
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
