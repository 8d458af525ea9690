"""Not written yet."""


class Exchange:
    pass
