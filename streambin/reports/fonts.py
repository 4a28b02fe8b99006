"""Fonts for names that matplotlib's own font cannot draw."""

import contextlib

from matplotlib import font_manager, ft2font


def covering(text: str) -> list[str]:
    """Return the font families that draw `text` between them, as far as any installed do."""
    default = ft2font.FT2Font(font_manager.findfont(font_manager.FontProperties()))
    families, lacking = [default.family_name], _lacking(default, set(text))
    if not lacking:
        return [*families, "sans-serif"]
    # Matplotlib's own list is a cache, which does not know the fonts that were installed since.
    for path in sorted(font_manager.findSystemFonts()):
        with contextlib.suppress(OSError, RuntimeError):  # unreadable, or bitmaps alone
            font = ft2font.FT2Font(path)
            still = _lacking(font, lacking)
            if still != lacking and font.style_name in ("Regular", "Book"):
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                lacking = still
        if not lacking:
            break
    return [*families, "sans-serif"]


def _lacking(font: ft2font.FT2Font, characters: set[str]) -> set[str]:
    return {char for char in characters if not font.get_char_index(ord(char))}
