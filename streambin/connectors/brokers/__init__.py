"""Message brokers as sources and sinks.

A broker is one folder, which offers `Source`, `Sink` and perhaps `Transaction`, and an entry in
`address.BROKERS`. Only those folders need the extras.

Every broker follows one rule. The checkpoint holds the model together with the source's position, so the
two cannot disagree, and a restart reads on from that position. A commit has three steps:

1. The sinks make their outputs durable.
2. The checkpoint is written.
3. The source is told, and only now lets the broker forget.

A kill after step 1 repeats outputs, but no learning. Where the broker has a `Transaction`, steps 1 and 2
are one, and no output repeats either. Each folder's docstring says how its broker does this.
"""
