"""Reading `--protected`, and putting rows in groups."""

import pytest

from tree2code import Tree2CodeError
from tree2code.reports.fairness import Protected, parse_protected
from tree2code.reports.fairness.groups import group_rows
from tree2code.tables import Source


def groups_of(option, cells, codes=(), **reading):
    [protected] = parse_protected(option)
    names, of_row = group_rows(protected, cells.split("|"), Source("book.csv", **reading), codes)
    assert set(of_row) == set(range(len(names)))
    return "|".join(names[position] for position in of_row)


def test_only_a_number_or_a_date_after_the_last_colon_is_a_value():
    texts = ["sex", "age: 62", "applicant:sex", "applicant:age:-1.5", "born:31/03/1965", "Q:1:", "sex"]
    assert parse_protected(texts) == [
        Protected("sex"),
        Protected("age", "62"),
        Protected("applicant:sex"),
        Protected("applicant:age", "-1.5"),
        Protected("born", "31/03/1965"),
        Protected("Q:1"),
    ]
    assert parse_protected(None) == []


@pytest.mark.parametrize(
    ("option", "cells", "expected"),
    [
        ("sex", "F| f|F|m\N{NO-BREAK SPACE}|n/a||?|NULL", "F|F|F|m|(blank)|(blank)|(blank)|(blank)"),
        ("race", "Not  stated|Not stated|NOT STATED|Not stated", "Not stated|Not stated|Not stated|Not stated"),
        ("code", "1|1.0| 01|2|-|NaN", "1|1|1|2|(blank)|(blank)"),
        ("code", "1,0|1|2,0", "1|1|2"),
        ("code", "1|1.0|other", "1|1|other"),
        ("age:62", "61|62|62.0|61.99||.", "under 62|62 or more|62 or more|under 62|(blank)|(blank)"),
        ("age:61.5", "61,4|61,5", "under 61.5|61.5 or more"),
        ("income:1.000", "999,5|1.000,0", "under 1000|1000 or more"),
        ("age:200", "20|30", "under 200|under 200"),
        ("born:1965-02-01", "31/01/1965|01/02/1965|NA", "before 1965-02-01|1965-02-01 or later|(blank)"),
        ("born:01/02/1965", "31/01/1965|01/02/1965", "before 1965-02-01|1965-02-01 or later"),
        ("born:1970-01-01", "25568|25569|1980-05-01 10:00:00", "before 1970-01-01" + "|1970-01-01 or later" * 2),
    ],
)
def test_cells_match_as_people_write_them(option, cells, expected):
    assert groups_of(option, cells) == expected


def test_marks_and_codes_are_blank():
    assert groups_of("sex", "F|Unknown|9.0", missing=("unknown", "9")) == "F|(blank)|(blank)"
    assert groups_of("age:62", "70|999.0|-9", codes=[-9], missing=("999",)) == "62 or more|(blank)|(blank)"


def test_the_users_notation_settles_a_doubt():
    assert groups_of("born:1965-03-01", "03/02/1965", date_format="%m/%d/%Y") == "1965-03-01 or later"
    assert groups_of("income:2", "1.234", decimal=",") == "2 or more"


@pytest.mark.parametrize(
    ("option", "cells", "message"),
    [
        ("age", "|".join(map(str, [*range(20, 41)] * 9)), "21 different values.*Divide it with .*age:VALUE"),
        ("name", "|".join("abcdefgh"), "8 different values in 8 rows.*Merge them"),
        ("town", "|".join([f"t{number}" for number in range(61)] * 3), "61 different values"),
        ("age:62", "30|oops", "book.csv: the protected column 'age' holds 'oops', which is not a number"),
        ("sex:1", "F|M", "not a number. For its own groups"),
        ("born:62", "1965-01-01", "Divide it at a date"),
        ("born:1965-01-01", "30|40", "not a date"),
        ("born:03/04/1965", "1965-01-01", "could mean two dates"),
        ("age:inf", "30", "finite"),
        (":62", "30", "takes COLUMN or COLUMN:VALUE"),
    ],
)
def test_what_cannot_be_grouped_is_refused(option, cells, message):
    with pytest.raises(Tree2CodeError, match=message):
        groups_of(option, cells)
