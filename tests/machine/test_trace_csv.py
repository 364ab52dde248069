import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_gym import ContinuousRewardError, PRMGymError, Traces
from prm_gym.machine import trace_reader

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
    "1,office,1,2": "terminated must be 1 or 0",
    "1,office,1": "terminated must be 1 or 0",
    "1,office,1,0,1": "more cells",
    "1,office,1,0,1,1,1": "more cells",
    ",office,1,0": "the episode is missing",
    "Total": "reward and terminated are missing",
    "1,,,": "reward and terminated are missing",
    "0,office,1,0": "already terminated, on line 4",
    "1,'office,1,0": "broken quote",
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
