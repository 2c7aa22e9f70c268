"""The reference page, the JSON Schema and the starter spec, all made from the options' declarations."""
