"""The way from a caller to a broker, and back.

The protocol is in modules that do no I/O. The `dispatcher` decides when each `call` is written and
what becomes of it, and a `link` turns frames into bytes. A `driver` joins them to the sockets that
the `dialer` opens. It has two kinds: `blocking` and `aio`.
"""
