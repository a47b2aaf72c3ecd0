"""The exact route: every model scored without a Markov chain.

It is the check on both samplers, so it shares no numerical code with them.
"""
