"""The processes that do heavy work for operators, on this machine or on a cluster."""
