"""Text whose form alone says that it is no category: a date, a time or an identifier.

A form that true categories often have is left out, since a value that matches is lost to the model.
"""

import re

_DAY, _YEAR = r"(?:0?[1-9]|[12][0-9]|3[01])", r"(?:1[89]|2[0-9])[0-9]{2}"
_MONTH, _PADDED_MONTH = r"(?:0?[1-9]|1[0-2])", r"(?:0[1-9]|1[0-2])"
_NAMED = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = "|".join(
    [
        rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
        rf"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}",
        rf"{_DAY}/{_DAY}/[0-9]{{2}}",
        rf"{_DAY}[- ]?{_NAMED}[- ]?(?:{_YEAR}|[0-9]{{2}})",
        rf"{_NAMED} {_DAY},? {_YEAR}",
    ]
)
# Without a day there is less to go by, so the parts are stricter: "Junior 2020" and "2400-10" are categories.
_NEAR_YEAR = r"(?:19|20)[0-9]{2}"
_EXACTLY_NAMED = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_PERIOD = "|".join(
    [
        rf"{_NEAR_YEAR}(?:[-/]{_PADDED_MONTH}|-?m{_MONTH})",
        rf"(?:{_MONTH}[-/]|{_PADDED_MONTH}\.){_NEAR_YEAR}",
        rf"(?:{_EXACTLY_NAMED}|q[1-4])(?:[-/ ]|, )?{_NEAR_YEAR}",
        rf"{_EXACTLY_NAMED}(?:[-/]| '?)[0-9]{{2}}",
        rf"{_NEAR_YEAR}[-/ ]?(?:{_EXACTLY_NAMED}|q[1-4]|w[0-5][0-9])",
    ]
)
_CLOCK = r"(?:[01]?[0-9]|2[0-3]):[0-5][0-9](?::[0-6][0-9](?:[.,][0-9]+)?)?(?: ?[ap]m)?"
_ZONE = r" ?(?:z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)"
_MOMENT = re.compile(
    rf"(?:{_DATE})(?:(?:t|,? ){_CLOCK}(?:{_ZONE})?)?|{_CLOCK}(?:{_ZONE})?|{_PERIOD}", re.IGNORECASE
)

_SHORTEST_IDENTIFIER = 6  # as in a@b.cd
_HEX, _OCTET = "[0-9a-f]", r"(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
# These give a person away wherever they stand, as in "Ann <ann@example.org>" or "/orders/<a UUID>".
_ADDRESS = re.compile(r"\S@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2}")
_UUID = re.compile(rf"-(?:{_HEX}{{4}}-){{3}}{_HEX}{{12}}", re.IGNORECASE)
_VERSION = r"(?:[0-9](?:\.[0-9]{1,2}){3}|.*\.0)"  # 1.2.3.4 and 120.0.0.0 only look like IP addresses
_QUAD = rf"(?::{_HEX}{{1,4}})"
_WHOLE_FORMS = {
    "digest": rf"(?:0x|[a-z0-9]{{1,12}}[-_:])?(?=[a-f]*[0-9]){_HEX}{{16,}}",
    "ULID": r"0[0-9][0-9a-hjkmnp-tv-z]{24}",
    "web token": r"eyJ[\w-]+\.[\w-]+\.[\w-]*",
    "IPv4": rf"(?!{_VERSION}$)(?:::ffff:)?{_OCTET}(?:\.{_OCTET}){{3}}(?:[:/][0-9]+)?",
    "IPv6": rf"(?=.*[0-9]){_HEX}{{4}}(?:{_QUAD}{{7}}|{_QUAD}{{0,6}}::[0-9a-f:]{{0,34}})",
    "MAC": rf"{_HEX}{{2}}(?:[-:]{_HEX}{{2}}){{5}}",
    "international phone": r"\+[1-9](?:[-() ]{0,2}[0-9]){7,14}|\+[0-9]{1,3}(?:\.[0-9]{1,4}){3,5}",
    "national phone": r"\(?0[1-9](?:[-() ]{0,2}[0-9]){8,9}|0[1-9](?:\.[0-9]{2}){4}",
    "American phone": r"(?:1[-. ])?(?:\([0-9]{3}\) ?|[0-9]{3}[-. ])[0-9]{3}[-. ][0-9]{4}",
    "social security number": r"[0-9]{3}-[0-9]{2}-[0-9]{4}",
    # Bar codes, which name products, have up to 14 digits.
    "card": r"[0-9]{15,}|[0-9]{4}(?:[- ][0-9]{4}){3}|[0-9]{4}[- ][0-9]{6}[- ][0-9]{4,5}",
    "masked card": r"[0-9]{4,6}[*x]{5,9}[0-9]{4}",
    "IBAN": r"(?=(?:[a-z ]*[0-9]){10})[a-z]{2}[0-9]{2}(?: ?[a-z0-9]){11,30}",
}
_WHOLE = re.compile("|".join(_WHOLE_FORMS.values()), re.IGNORECASE)


def is_moment(text: str) -> bool:
    """Tell whether text is plainly a date, a time of day, both, or a month, quarter or week of some year."""
    return _MOMENT.fullmatch(text) is not None


def is_identifier(text: str) -> bool:
    """Tell whether text plainly names one person, account, device or record."""
    if len(text) < _SHORTEST_IDENTIFIER:
        return False
    if ("@" in text and _ADDRESS.search(text)) or _UUID.search(text):
        return True
    return _WHOLE.fullmatch(text.strip()) is not None
