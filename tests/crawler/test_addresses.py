from crawler.web.addresses import is_private

PRIVATE = """
    0.0.0.0 127.0.0.1 127.255.0.9 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 169.254.0.1 100.64.0.1 192.0.0.100
    198.18.0.1 192.0.2.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 [::1] fe80::1%eth0 fc00::1 fd12::1 fec0::1 ff0e::1
    2001:db8::1 ::ffff:127.0.0.1 ::ffff:a00:1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 0177.0.0.1 nonsense
"""
PUBLIC = "11.0.0.1 172.15.255.255 172.32.0.0 100.128.0.0 192.169.0.1 2a00::1 ::ffff:11.0.0.1 64:ff9b::b00:1"


def test_only_public_unicast_addresses_pass():
    assert [ip for ip in PRIVATE.split() if not is_private(ip)] == []
    assert [ip for ip in PUBLIC.split() if is_private(ip)] == []
