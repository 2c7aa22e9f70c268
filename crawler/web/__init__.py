"""The web's rules, as pure functions: URLs, addresses, robots.txt, cookies, bodies and WARC."""
