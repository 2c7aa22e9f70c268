"""The 15 operators, and the parts that several of them share."""
