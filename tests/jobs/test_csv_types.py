import pytest
from nbrail.runtime.jobs.errors import UserCodeError
from nbrail.runtime.jobs.ingestion.flows import run_flows


@pytest.fixture
def job(open_job):
    return open_job()


@pytest.fixture
def load_csv(job, folder):
    def load_csv(content, settings=""):
        (folder / "in.csv").write_text(content)
        flow = '[destinations.d]\n[[flows]]\nfrom = "t"\nto = "d"'
        run_flows(
            job._context.job, f'[sources.t]\nname = "csv"\n[sources.t.config]\npath = "in.csv"\n{settings}\n{flow}'
        )
        return [row[-1] for row in job.execute_query("SELECT * FROM t")]

    return load_csv


def build_csv(name, fields):
    return "\n".join([f"city,{name}", *(f'Oslo,"{field}"' for field in fields)])


@pytest.mark.parametrize(
    ("name", "fields", "settings", "expected"),
    [
        ("amount", ["1200", " ", "N/A", "NULL", "-", "950 "], "", [1200, None, None, None, None, 950]),
        ("amount", ["9.50", "250.00", "3"], "", [9.5, 250.0, 3.0]),
        ("amount", ["0.1", "1e-05", "1.25E+03", "0.30000000000000004"], "", [0.1, 1e-05, 1250.0, 0.1 + 0.2]),
        ("amount", ["0.1234567890123456789012"], "", ["0.1234567890123456789012"]),
        ("amount", ["1,200", "950", "$2,300.50", "(5)", "12%"], 'decimal = "."', [1200.0, 950.0, 2300.5, -5.0, 0.12]),
        ("amount", ["1.200", "1 200,5", "\u22123,25 €"], 'decimal = ","', [1200.0, 1200.5, -3.25]),
        ("amount", ["1.9", "1.10", "12E3"], 'types = { AMOUNT = "number" }', [1.9, 1.1, 12000.0]),
        ("item", ["1.9", "1.10", "12E3"], 'types = { item = "text" }', ["1.9", "1.10", "12E3"]),
        ("part_code", ["1.10", "2.20"], "", ["1.10", "2.20"]),
        ("partId", ["12E3", "15"], "", ["12E3", "15"]),
        ("id", ["1.0", "", "2.0"], "", [1.0, None, 2.0]),
        ("contact", ["+4722334455", "22334455"], "", ["+4722334455", "22334455"]),
        ("country", ["NA", "NO", "SE", "1"], "", ["NA", "NO", "SE", "1"]),
        ("amount", ["1,200", "2,300.50", "(1.5)"], "", [1200.0, 2300.5, -1.5]),
        ("amount", ["N/A", " "], "", [None, None]),
        ("day", ["01/02/2030", "n/a"], 'types = { day = "%d/%m/%Y" }', ["2030-02-01", None]),
    ],
)
def test_csv_column_gets_its_intended_values(load_csv, name, fields, settings, expected):
    assert repr(load_csv(build_csv(name, fields), settings)) == repr(expected)


@pytest.mark.parametrize(
    ("fields", "settings", "expected_setting"),
    [
        (["950", "1,200"], "", 'decimal = "."'),
        (["950", "1,20"], 'decimal = "."', "decimal or types"),
        (["9.5", "12%"], "", 'decimal = "."'),
        (["2030-01-31", "1 Feb 2030"], "", "strptime"),
        (["950", "about 9"], "", 'types = { amount = "text" }'),
        (["1.9", "1.10"], "", 'types = { amount = "number" }'),
        (["15", "12E3"], "", 'types = { amount = "text" }'),
        (["", "01/02/2030"], "", 'types = { amount = "%d/%m/%Y" }'),
    ],
)
def test_ambiguous_csv_field_names_column_line_and_setting(job, load_csv, fields, settings, expected_setting):
    with pytest.raises(UserCodeError, match=f"line 3, column 'amount': '{fields[1]}'") as caught:
        load_csv(build_csv("amount", fields), settings)
    assert expected_setting in str(caught.value)
    assert job.execute_query("SELECT * FROM sqlite_master") == []


def test_three_decimals_are_ambiguous_in_semicolon_file(load_csv):
    with pytest.raises(UserCodeError, match='decimal = ","'):
        load_csv("city;amount\nOslo;1.200\nRome;950", 'delimiter = ";"')
    assert load_csv("city;amount\nOslo;1.200\nRome;9,5", 'delimiter = ";"') == [1200, 9.5]


def test_existing_table_decides_between_text_and_number(job, load_csv):
    job.execute_query("CREATE TABLE t (a TEXT, b REAL)")
    load_csv("A,B\n1.9,1.9\n1.10,1.10\n01/02/2030,N/A")
    assert job.execute_query("SELECT * FROM t") == [("1.9", 1.9), ("1.10", 1.1), ("01/02/2030", None)]


@pytest.mark.parametrize(
    ("last_line", "settings", "expected"),
    [
        ("Total,2150", "", [1200, 950]),
        ("Total,7", "totals_row = false", [1200, 950, 7]),
        ("All,7", "totals_row = true", [1200, 950]),
        (",7", "", [1200, 950, 7]),
        ("Total,7", "", "line 4 could be a totals row"),
        (",2150", "", "line 4 could be a totals row"),
        ("Subtotal,2150\nBern,1", "", "line 4, column 'city': 'Subtotal'"),
        ("city,amount\nBern,1", "", "line 4 repeats the headers"),
        ("Bern,1", "thousands = ','", "no setting 'thousands'"),
        ("Bern,1", "types = { amont = 'text' }", "types names 'amont'"),
    ],
)
def test_csv_summary_lines_are_skipped_or_rejected(load_csv, last_line, settings, expected):
    content = f"city,amount\nOslo,1200\nRome,950\n{last_line}\n"
    if isinstance(expected, list):
        assert load_csv(content, settings) == expected
    else:
        with pytest.raises(UserCodeError, match=expected):
            load_csv(content, settings)
