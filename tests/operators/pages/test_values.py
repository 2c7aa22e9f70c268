from datetime import date

import pytest
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal

from operators.pages.values.convert import convert
from operators.pages.values.locales import Conventions, conventions_of, conventions_of_page

LOCALES = ["en_US", "en_GB", "en_IN", "de_DE", "de_CH", "fr_FR", "es_ES", "it_IT", "nl_NL", "pt_BR", "sv_SE", "ru_RU"]


@pytest.mark.parametrize(
    ("type", "text", "value"),
    [
        ("price", "1.299,50 €", 1299.5),
        ("price", "12,50", 12.5),
        ("price", "£1,200", 1200),
        ("price", "1.299 €", 1299),
        ("price", "€1,299", 1299),
        ("price", "Rs. 1,23,456", 123456),
        ("price", "CHF 1'250.–", 1250),
        ("price", "35€99", 35.99),
        ("price", "$.99", 0.99),
        ("price", "$0.125", 0.125),
        ("price", "-$5.00", -5),
        ("price", "Sale - $5.00", 5),
        ("price", "2 for $5 (10% off)", 5),
        ("price", "24,90 € inkl. 19 % MwSt.", 24.9),
        ("price", "￥１，２００", 1200),
        ("price", "Free", 0),
        ("number", "−3,5 °C", -3.5),
        ("number", "1.5e-3", 0.0015),
        ("number", "Rated 4.5", 4.5),
        ("number", "1234.567", 1234.567),
        ("number", "1 234", 1234),
        ("number", "12 m²", 12),
        ("integer", "(1,234 reviews)", 1234),
        ("integer", "1.234", 1234),
        ("integer", "12.0", 12),
        ("integer", "9007199254740993", 9007199254740993),
        ("integer", "٤٢", 42),
        ("integer", " ", None),
        ("date", "2024-03-05T23:30:00-08:00", date(2024, 3, 5)),
        ("date", "Posted on March 5th, 2024 at 10:30", date(2024, 3, 5)),
        ("date", "Tue, 05 Mar 2024 23:30:00 -0800", date(2024, 3, 5)),
        ("date", "5. März 2024", date(2024, 3, 5)),
        ("date", "5 de marzo de 2024", date(2024, 3, 5)),
        ("date", "05-Mar-2024", date(2024, 3, 5)),
        ("date", "2024年3月5日", date(2024, 3, 5)),
        ("date", "25/03/2024", date(2024, 3, 25)),
        ("date", "03/25/24", date(2024, 3, 25)),
        ("date", "03/03/2024", date(2024, 3, 3)),
        ("date", "1709640000", date(2024, 3, 5)),
        ("boolean", "Yes", True),
        ("boolean", "✗", False),
    ],
)
def test_values_as_people_write_them(type, text, value):
    assert convert(text, type, Conventions()) == value


@pytest.mark.parametrize(
    ("type", "text", "cause"),
    [
        ("number", "1,234", "could be 1234 or 1.234"),
        ("number", "1.234", "could be 1234 or 1.234"),
        ("number", "4.5 out of 5", "more than one"),
        ("number", "192.168.1.10", "not a number"),
        ("number", "1½", "not written out"),
        ("number", "0.12345678901234567890123", "more digits"),
        ("integer", "1.2k", "not written out"),
        ("integer", "2.5", "not a whole number"),
        ("integer", "9" * 20, "too large"),
        ("price", "Sold out", "no price"),
        ("price", "Free shipping", "no price"),
        ("price", "20% off", "no price"),
        ("price", "$20 $15", "more than one"),
        ("price", "$10–20", "more than one"),
        ("price", "$3.499", "could be"),
        ("price", "1.250 KWD", "could be"),
        ("price", "$1.5 million", "not written out"),
        ("date", "01/02/2024", "could be 2024-01-02 or 2024-02-01"),
        ("date", "March 2024", "not one date"),
        ("date", "March 5", "not one date"),
        ("date", "3–5 March 2024", "not one date"),
        ("date", "yesterday", "not one date"),
        ("date", "2024-02-30", "not one date"),
        ("date", "31/02/2024", "not one date"),
        ("boolean", "maybe", "neither"),
    ],
)
def test_what_could_mean_two_things_or_nothing_is_refused(type, text, cause):
    with pytest.raises(ValueError, match=cause):
        convert(text, type, Conventions())


@pytest.mark.parametrize("locale", LOCALES)
def test_what_a_locale_writes_is_read_back(locale):
    conventions, day = conventions_of(locale), date(2024, 2, 1)
    for number in (1234, 1.234, -1234567.5, 0.5, 1000):
        assert convert(format_decimal(number, locale=locale), "number", conventions) == number
    for currency in ("EUR", "USD"):
        assert convert(format_currency(1299.5, currency, locale=locale), "price", Conventions()) == 1299.5
    for length in ("short", "long"):
        assert convert(format_date(day, length, locale=locale), "date", conventions) == day


def test_a_page_s_language_settles_what_it_can():
    assert convert("01.02.2024", "date", conventions_of_page("de")) == date(2024, 2, 1)
    assert convert("1,234", "number", conventions_of_page("en-US")) == 1234
    assert convert("$1.299", "price", conventions_of_page("es-CL")) == 1299
    with pytest.raises(ValueError, match="could be"):
        convert("01/02/2024", "date", conventions_of_page("en-US"))
