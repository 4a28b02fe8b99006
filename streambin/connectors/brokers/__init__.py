"""A broker is one folder, which offers `Source`, `Sink` and perhaps `Transaction`, and an entry in
`address.BROKERS`. Only those folders need the extras.
"""
