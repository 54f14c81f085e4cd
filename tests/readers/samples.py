"""A small made-up file of each family, as rows of cells."""

from flowjury.readers import kdd


def csv(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def cells(text):
    return [line.strip().split(",") for line in text.strip().splitlines()]


def kdd_row(label, size=100):
    return ["0", "tcp", "http", "SF", str(size), *["0.25"] * 36, label]


def unsw_raw_row(port, category, label):
    ends = ["10.0.0.1", "1024", "10.0.0.2", port, "tcp", "FIN"]
    return [*ends, *["1.5"] * 7, "-", *["2"] * 33, category, label]


TABLES = {
    "kdd99": [kdd_row("normal."), kdd_row("smurf.", 1032), kdd_row("mscan.", 7)],
    "nsl-kdd": [[*kdd_row("normal"), "21"], [*kdd_row("xterm", 5), "3"]],
    "kdd with a header": [[*kdd.FEATURES, "class"], kdd_row("normal"), kdd_row("phf", 51)],
    "unsw raw": [unsw_raw_row("80", "", "0"), unsw_raw_row("0x1f90", " Backdoors", "1")],
    "unsw": cells("""
        id,dur,proto,service,state,sbytes,sttl,ct_srv_src,attack_cat,label
        1,0.25,udp,-,INT,496,254,2,Normal,0
        2,1.5,tcp,http,FIN,1762,62,1,Exploits,1
    """),
    "cic": cells("""
        Source IP,Source Port,Destination Port,Flow Duration,Total Fwd Packets,Flow IAT Mean,Label
        10.0.0.1,1024,80,3,2,0.5,BENIGN
        10.0.0.2,1025,21,-1,1,Infinity,FTP-Patator
        10.0.0.3,1026,80,9,1,NaN,DoS Hulk
    """),
    "nf": cells("""
        IPV4_SRC_ADDR,L4_SRC_PORT,L7_PROTO,IN_BYTES,OUT_PKTS,FLOW_DURATION_MILLISECONDS,Label,Attack
        10.0.0.1,1024,7.5,280,1,5,0,Benign
        10.0.0.2,1025,0.0,84,0,0,1,Theft
    """),
    "table": cells("""
        size,rate,kind,label
        1200,0.5,tcp,normal
        7,1234.25,udp,scan
    """),
}
HEADERLESS = {"kdd99", "nsl-kdd", "unsw raw"}


def _decimal_commas(rows):
    return [
        [c.replace(".", ",") if c.replace(".", "", 1).isdigit() else c for c in r] for r in rows
    ]


def _quoted(rows):
    return [[f'"{cell}"' for cell in row] for row in rows]


SAVED_AGAIN = {
    "semicolons": lambda rows: csv(rows, ";"),
    "tabs": lambda rows: csv(rows, "\t"),
    "decimal commas": lambda rows: csv(_decimal_commas(rows), ";"),
    "quoted decimal commas": lambda rows: csv(_quoted(_decimal_commas(rows))),
    "spaces round cells": lambda rows: csv(rows, " , "),
    "spaces before quotes": lambda rows: csv(_quoted(rows), ", "),
    "CRLF": lambda rows: csv(rows).replace("\n", "\r\n"),
    "CR": lambda rows: csv(rows).replace("\n", "\r"),
    "no last line end": lambda rows: csv(rows).rstrip("\n"),
    "byte-order mark": lambda rows: "\ufeff" + csv(rows),
    "blank rows": lambda rows: "\n" + csv(rows).replace("\n", "\n\n  \n"),
    "rows of empty cells": lambda rows: csv([*rows[:2], [""] * len(rows[0]), *rows[2:]]),
    "an empty last column": lambda rows: csv([*row, ""] for row in rows),
    "a title": lambda rows: "Export of 3 May, site A\n\n" + csv(rows),
    "a padded title": lambda rows: csv([["Export", *[""] * (len(rows[0]) - 1)], *rows]),
}
HEADER_SAVED_AGAIN = {
    "upper case": lambda rows: csv([[cell.upper() for cell in rows[0]], *rows[1:]]),
    "lower case": lambda rows: csv([[cell.lower() for cell in rows[0]], *rows[1:]]),
    "header repeated": lambda rows: csv([*rows[:2], rows[0], *rows[2:]]),
    "files joined": lambda rows: "\ufeff" + csv(rows[:2]) + "\ufeff" + csv([rows[0], *rows[2:]]),
}
