"""`collect`."""


def collect() -> None:
    raise NotImplementedError
