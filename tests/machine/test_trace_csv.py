import csv
import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prm_gym import ContinuousRewardError, PRMGymError, Traces, learn_from_traces
from prm_gym.machine import trace_reader

SAMPLE = Path(__file__).parent.parent / "samples" / "traces.csv"
HEADER = "episode,labels,reward,terminated\n"
CLEAN = HEADER + "0,,-0.5,0\n0,coffee mail,0,0\n0,office,1,1\n1,coffee,0,0\n"
EPISODES = [
    [(set(), -0.5, False), ({"coffee", "mail"}, 0, False), ({"office"}, 1, True)],
    [({"coffee"}, 0, False)],
]


@pytest.fixture
def load(tmp_path):
    def read(content, **options):
        path = tmp_path / "traces.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(Traces.load(path, **options))

    return read


SPELLINGS = {
    "clean": CLEAN,
    "no last line end": CLEAN.rstrip(),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal comma": CLEAN.replace("-0.5", '"\N{MINUS SIGN}0,5"'),
    "padding": CLEAN.replace(",", " , "),
    "header case": CLEAN.replace(HEADER, "Episode,LABELS, Reward ,Terminated\n"),
    "titles": 'sep=,\n"Run 7, reward log",,,\n\n' + CLEAN,
    "title in another encoding": b"Caf\xe9\n" + CLEAN.encode(),
    "blank rows": CLEAN.replace("0\n", "0\n\n,,,\n  \n"),
    "trailing separators": HEADER + CLEAN.removeprefix(HEADER).replace("\n", ",\n"),
    "truth words": CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",false\n"),
    "a printed set": CLEAN.replace("coffee mail", "\"frozenset({'mail', 'coffee'})\"").replace(
        "0,,", "0,set(),"
    ),
    "a JSON list": CLEAN.replace("coffee mail", '"[""coffee"", ""mail""]"').replace("0,,", "0,[],"),
    "bars": CLEAN.replace("coffee mail", "coffee|mail"),
    "interleaved": HEADER + "x,,-0.5,0\nb,coffee,0,0\nx,coffee mail,0,0\nx,office,1,1\n",
    "other columns": (
        ',terminated,reward,labels,episode,note\n0,0,-0.5,,7,"two\nlines"\n'
        "1,0,0,coffee mail,7\n2,1,1,office,7,\n3,0,0,coffee,2,ok\n"
    ),
}


@pytest.mark.parametrize("cells", [8, 1000])
@pytest.mark.parametrize("name", SPELLINGS)
def test_files_as_people_save_them(load, monkeypatch, name, cells):
    monkeypatch.setattr(trace_reader, "CELLS_AT_A_TIME", cells)
    assert load(SPELLINGS[name]) == EPISODES


BROKEN = {
    "1,office,much,0": "the reward must be a finite number",
    "1,office,nan,0": "the reward must be a finite number",
    '1,office,"1,000",0': "ambiguous: write 1000 or 1.000",
    "1,office,1_0,0": "the reward must be a finite number",
    '1,office,"1,50,0",0': "the reward must be a finite number",
    "1,off\0ice,1,0": "zero byte",
    "1,office,1,2": "terminated must be 1 or 0",
    "1,office,1": "terminated must be 1 or 0",
    "1,office,1,0,1": "more cells",
    "1,office,1,0,1,1,1": "more cells",
    ",office,1,0": "the episode is missing",
    "Total": "reward and terminated are missing",
    "1,,,": "reward and terminated are missing",
    "0,office,1,0": "already terminated, on line 4",
    "1,'office,1,0": "broken quote",
    r"1,'\ud800',1,0": "broken quote or escape",
    '1,"office,1,0': "quote is never closed",
}


@pytest.mark.parametrize("cells", [8, 1000])
@pytest.mark.parametrize("row", BROKEN)
def test_a_broken_row_is_named_by_its_line(load, monkeypatch, row, cells):
    monkeypatch.setattr(trace_reader, "CELLS_AT_A_TIME", cells)
    with pytest.raises(PRMGymError, match=f"traces.csv, line 6: .*{BROKEN[row]}"):
        load(f"{CLEAN}{row}\n2,,0,0\n")


def test_lines_count_titles_blanks_and_line_ends_in_cells(load):
    with pytest.raises(PRMGymError, match="line 7: the reward"):
        load("A title\n\n" + HEADER + '0,"a\nb",0,0\n\n0,a,?,0\n')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "this has none"),
        ("episode,labels,reward,done\n", "line 1 has no 'terminated'"),
        ("episode,labels,reward,Reward,terminated\n", "line 1 has 2 'reward'"),
        (HEADER + "0,a,0,0,1,1\n0,a,0,0,1,1\n", "line 2: the row has more cells"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("office", "café").encode("cp1252"), "line 4: not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read(load, content, message):
    with pytest.raises(PRMGymError, match=message):
        load(content)


def test_a_header_alone_is_no_episodes(load):
    assert load(HEADER) == load(HEADER.rstrip()) == []


def test_a_half_written_row_is_left_out(load):
    row = '1,"""wet floor""",0.25,1'
    for length in range(1, len(row)):
        with pytest.warns(UserWarning, match="in the middle of a row"):
            assert load(CLEAN + row[:length]) == EPISODES


def test_continuous_rewards_need_bins(load):
    text = HEADER + "".join(f"{n},a,{n / 1000},1\n" for n in range(1000))
    with pytest.raises(ContinuousRewardError):
        load(text)
    assert {episode[0].reward for episode in load(text, bins=[0, 1])} == {0, 1}


def test_labels_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "+x", "-x", "@x", "\t=x", "TRUE", "007", "1e5", "'=x"]
    episodes = [[({name}, 0, False)] for name in names]
    Traces.from_episodes(episodes).save(path := tmp_path / "traces.csv")
    with open(path, newline="") as file:
        assert all(row["labels"].startswith('"') for row in csv.DictReader(file))
    assert list(Traces.load(path)) == episodes


def test_a_spreadsheets_own_mark_of_text(load):
    assert load(HEADER + "0,'=x,0,0\n") == [[({"=x"}, 0, False)]]


NAMES = st.text(max_size=4) | st.sampled_from(["NA", "a,b", "[a]", "set()", "\ufffd", "\\"])
STEPS = st.tuples(st.frozensets(NAMES, max_size=2), st.sampled_from([0, -0.01, 1e-7, 1000.0]))


@given(st.lists(st.tuples(st.lists(STEPS, max_size=3), st.booleans()), max_size=4))
def test_any_traces_read_back_unchanged(tmp_path, drawn):
    episodes = [
        [(*step, ends and place == len(steps)) for place, step in enumerate(steps, 1)]
        for steps, ends in drawn
    ]
    Traces.from_episodes(episodes).save(path := tmp_path / "traces.csv")
    assert list(Traces.load(path)) == episodes


def test_the_stored_sample_opens_whole(tmp_path):
    idle, coffee = (set(), -0.01, False), ({"coffee"}, 0, False)
    traces = Traces.load(SAMPLE)
    assert list(traces) == [
        [idle, coffee, idle, ({"office"}, 1, True)],
        [({"coffee", "mail"}, 0, False), ({"office"}, 0.5, True)],
        [idle, ({"wet floor"}, -1.25, False), ({"café"}, 0, False), ({"=door"}, 0, False)],
        [],
        [({"mail"}, 0, False), coffee, ({"office"}, 0, True)],
        [coffee, ({"office"}, 1500.5, True)],
    ]
    traces.save(tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_text("utf-8") == SAMPLE.read_text("utf-8")


@pytest.mark.parametrize("cell", ["1,500.5", "1.500,5", "1\xa0500,5", "1 500.5", "1'500.5"])
def test_grouped_digits(load, cell):
    assert load(f'{HEADER}0,a,"{cell}",1\n3.0,,,\n') == [[({"a"}, 1500.5, True)], []]


def test_a_point_beside_decimal_commas_may_group_digits(load):
    header = HEADER.replace(",", ";")
    assert [step.reward for step in load(header + "0;a;1.500;0\n0;a;0.5;0\n")[0]] == [1.5, 0.5]
    for rows in "0;a;1.500;0\n0;a;0,5;0\n", "0;a;0,5;0\n0;a;1.500;0\n":
        with pytest.raises(PRMGymError, match=r"'1\.500' is ambiguous .*: write 1500 or 1,500"):
            load(header + rows)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("row", "message"),
    [("1,a\0b,0,0", "zero byte"), (f"1,{'a' * 2**16},0,0", "longer than the limit of 65,536")],
    ids=["zero", "long"],
)
def test_bad_bytes_far_into_a_file(load, end, row, message):
    with pytest.raises(PRMGymError, match=f"line 20006: .*{message}"):
        load((CLEAN + "1,,0,0\n" * 20_000 + row + "\n").replace("\n", end))


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("MAX_ROWS", "line 5: more rows"),
        ("MAX_COLUMNS", "line 1: more columns"),
        ("MAX_DIFFERENT_STEPS", "line 5: more different steps"),
    ],
)
def test_limits(load, monkeypatch, limit, message):
    monkeypatch.setattr(trace_reader, limit, 4)
    assert load(CLEAN) == EPISODES
    monkeypatch.setattr(trace_reader, limit, 3)
    with pytest.raises(PRMGymError, match=f"{message} than the limit of 3"):
        load(CLEAN)


def test_a_fault_after_a_cell_of_very_many_lines(load):
    with pytest.raises(PRMGymError, match="the reward must be"):
        load(HEADER + '0,"' + ("a" * 999 + "\n") * 200 + '",0,0\n0,a,?,0\n')


PIECES = st.binary(max_size=2) | st.sampled_from(
    [
        *(bytes([byte]) for byte in b",;\t|\"'\\\n\r\0 -.[{(019"),
        b"",
        b"e308",
        b"\\ud800",
        HEADER.encode(),
    ]
)
EDITS = st.lists(st.tuples(st.integers(0, 300), st.integers(0, 9), PIECES), min_size=1, max_size=4)


@settings(max_examples=150)
@given(EDITS, st.integers(0, 30))
def test_a_damaged_file_is_explained_or_gets_our_own_error(tmp_path, edits, cut):
    data = bytearray(SAMPLE.read_bytes())
    for place, length, piece in edits:
        data[-1 - place : -1 - place + length] = piece
    (path := tmp_path / "traces.csv").write_bytes(data[: len(data) - cut])
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            report = str(learn_from_traces(path))
    except PRMGymError as error:
        assert str(error).startswith((str(path), "the traces hold no steps"))
    else:
        assert report.startswith("Seen in")
