"""The formats that `read` takes, and the steps of reading them."""
