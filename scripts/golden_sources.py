"""Text files that between them need each part of the feature `spelling`."""

from __future__ import annotations

import json

ROWS = range(1, 25)
MONTHS = ("jan", "fev", "mar", "abr", "mai", "jun", "jul", "ago", "set", "out", "nov", "dez")


def numbers() -> bytes:
    def row(n: int) -> str:
        cells = (
            *(n % 3, f"{n * 1.5 - 6:.2f}", repr(n / 7), f"{n / 7:.16e}", f"{n * 3e-9:.3e}"),
            *(f'"{n * 123456:,}"', f"{n}.{n:025}", f"{n / 64:#.6g}", f".{n}1", f"{n:>5}"),
            *(["NA", n, '""', ""][n % 4], ["NaN", "inf", "-inf", "-0.0", "1.5"][n % 5]),
            ["TRUE", "false"][n % 2],
        )
        return ",".join(map(str, cells))

    return "\n".join([",".join("abcdefghijklm"), *map(row, ROWS)]).encode()


def spreadsheet() -> bytes:
    def row(n: int) -> str:
        total = f"{n * 1234.5:,.2f}".translate(str.maketrans(",.", ".,"))
        day, clock = f"{n} de {MONTHS[n % 12]} de 2021", f"{n % 12 + 1}:{n:02} {'AP'[n % 2]}M"
        note = ['"pão; ""doce""\r\nfim"', "café", ""][n % 3]
        return f"{n};{total};{n:02}/03/2021 {n - 1}:05:09,{n:03};{day};{clock};{note}\r\n"

    head = "Relatório;;;;;\r\n\r\nid;total;quando;dia;hora;nota\r\n"
    return (head + "".join(map(row, ROWS)) + ";;;;;\r\n").encode("cp1252")


def events() -> list[object]:
    return [
        {
            "id": n,
            "at": f"2021-01-{n:02}T10:00:00.{n:02}5-03:00",
            "text": f'é😀/\t"{n}"\x01',
            "inner": {"tags": ["a", None][: n % 3], "x": n / 4} if n % 5 else None,
            "mixed": [n, "n", {"a": [1, 2]}][n % 3],
            **({"rare": None} if n % 7 == 0 else {"rare": "x"} if n % 2 else {}),
        }
        for n in ROWS
    ]


FILES = {
    "numbers.csv": numbers(),
    "spreadsheet.csv": spreadsheet(),
    "escapes.csv": b'id,note\n1,"she said \\"yes\\""\n2,\\N\n3,"a\\\\b"\n',
    "little.tsv": "\ufeffname\tn\r\nŁódź\t1\r\n😀\t2\r\n".encode("utf-16-le"),
    "big.tsv": "\ufeffname\tn\nŁódź\t1\n".encode("utf-16-be"),
    # The last row has NEC's bytes for a character that an encoder gives others.
    "japanese.csv": ("都市,n\n" + "東京都の天気は晴れです,1\n" * 9).encode("cp932")
    + b"\x87\x90,2\n",
    "events.jsonl": "".join(json.dumps(event) + "\n" for event in events()).encode(),
    "events.json": json.dumps(events(), indent=2, ensure_ascii=False).replace("/", "\\/").encode(),
    "app.log": b"started\r\nstray \xff\xc3 and \xef\xbf\xbd\n\nlast",
}
