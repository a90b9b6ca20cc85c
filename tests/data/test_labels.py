"""Joining reasoning from a second file."""

from pathlib import Path

import pytest

STEPS = "episode,time,x,action\n" + "".join(
    f"{episode},{start + step / 2},0,0\n"
    for episode, start in (("a", 0), ("b", 10))
    for step in range(5)
)
SRT = "1\n00:00:00,400 --> 00:00:01,500\n<i>go</i>\non\n\n2\n00:00:10,000 --> 00:00:10,600\nstop\n"
VTT = (
    "\ufeffWEBVTT - a talk\n\nNOTE not said\n\nfirst\n00:00.400 --> 00:01.500 align:start\n"
    "<v Ann>go&nbsp;on</v>\n\n00:10.000 --> 00:10.600\nstop"
)
JOINED = [[None, "go on", "go on", None, None], ["stop", "stop", None, None, None]]


def save(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def thoughts(dataset):
    return [None if each.thoughts is None else each.thoughts.tolist() for each in dataset]


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("l.csv", "episode,start_step,end_step,thought\nb,0,1,stop\na,1,2,go on", {}),
        ("l.csv", "episode,start,end,thought\na,1,2,go on\nb,0,1,stop", {"labels_unit": "steps"}),
        (
            "l.csv",
            "episode,from step,to step,text\na,1,3,go on\nb,0,2,stop",
            {"labels_ends": "excluded"},
        ),
        ("l.csv", "Notes\nEpisode;Start;End;Thought\na;0,5;1,5;go on\n;;;\nb;10;11;stop", {}),
        ("l.tsv", "start_time\tend_time\tnarration\n0:00.5\t0:01.5\tgo on\n0:10\t0:11\tstop", {}),
        (
            "l.jsonl",
            '{"start": 0.5, "end": 1.5, "text": "go on"}\n{"start": 9, "end": 11, "text": "stop"}',
            {},
        ),
        ("l.srt", SRT, {}),
        ("l.SRT", SRT.replace("\n\n", "\n").replace("\n", "\r\n"), {}),
        ("l.vtt", VTT, {}),
        ("l.csv", "start,end,thought\n5.5,6.5,go on\n15,16,stop", {"labels_start": -5}),
    ],
)
def test_each_kind_of_file_gives_the_same_thoughts(imported, name, text, options):
    assert thoughts(imported(STEPS, labels=save(name, text), **options)) == JOINED


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ("a,0,1,p\na,2,3,q", ["p", "p", "q", "q", None]),
        ("a,0,2,p\na,2,4,q", ["p", "p", "q", "q", None]),
        ("a,0,4,p\na,2,2,q", ["p", "p", "q", "p", "p"]),
        ("a,1,,p\na,3,,q", [None, "p", "p", "q", "q"]),
    ],
    ids=["ends included", "touching ends", "nested", "events"],
)
def test_spans_in_steps(imported, spans, expected):
    labels = save("l.csv", f"episode,start_step,end_step,thought\n{spans}")
    assert thoughts(imported(STEPS, labels=labels)) == [expected, None]


def test_spans_follow_the_tables_own_step_numbers_and_may_be_stacks(imported):
    labels = save("l.csv", "episode,step,stack\n7,2,sort > pass")
    (episode,) = imported("episode,step,x,action\n7,1,0,0\n7,2,0,0", labels=labels)
    assert episode.stacks.tolist() == [None, "sort > pass"]


def test_a_folder_of_subtitles_counts_from_each_episodes_first_moment(imported):
    rows = [
        f"{name},2024-03-01T10:{at}:0{s},0,0"
        for name, at in (("a", 10), ("b", 20))
        for s in range(3)
    ]
    save("talk/b.srt", "1\n00:00:01,000 --> 00:00:01,900\nlook")
    text = "\n".join(["episode,timestamp,x,action", *rows])
    assert thoughts(imported(text, labels="talk")) == [None, [None, "look", None]]
    assert thoughts(imported(text, labels="talk", hold=True)) == [None, [None, "look", "look"]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("l.csv", "episode,step,thought\na,0,p\nc,0,q", "line 3: the table has no episode 'c'"),
        ("l.csv", "episode,start,end,thought\na,0,1,p", "could be in steps or in seconds"),
        ("l.csv", "episode,step,thought\na,0,p\na,40,q", "line 3: the span is outside episode a"),
        ("l.csv", "episode,start,end,thought\nb,0.5,1,p", "line 2: the span is outside episode b"),
        ("l.csv", "episode,start_step,end_step,thought\na,3,1,p", "line 2: the span ends before"),
        ("l.csv", "episode,step,thought\na,0,p\na,0,q", "label the same span differently"),
        ("l.csv", "episode,step,thought\na,soon,p", "line 2, column step: 'soon'"),
        ("l.csv", "step,thought\n0,p", "doesn't say which episode"),
        ("l.csv", "episode,start_ms,thought\na,0,p", "Labels need start_step or start_time"),
        ("l.srt", SRT.replace("00:00:", "01:00:"), "No label in l.srt covers a step"),
        ("l.srt", SRT.replace("000 -->", "000 ->"), "l.srt, line 6"),
    ],
)
def test_labels_that_would_miss_their_steps_are_refused(refused, name, text, message):
    assert message in refused(STEPS, labels=save(name, text))


def test_subtitles_need_one_clock_that_can_be_read(refused):
    labels = save("l.srt", SRT)
    assert "needs a time column" in refused("episode,x,action\n0,0,0", labels=labels)
    restarting = "episode,time,x,action\n0,0.5,0,0\n1,0.5,0,0"
    assert "episodes 0 and 1 cover the same seconds" in refused(restarting, labels=labels)
    assert "can be read" in refused("episode,time,x,action\n0,01/02/2024 10:00,0,0", labels=labels)


def test_labels_fill_the_tables_gaps_but_never_overwrite_it(imported, refused):
    text = "episode,x,action,thought\n0,0,0,mine\n0,0,0,"
    later = save("later.csv", "step,thought\n1,theirs")
    assert thoughts(imported(text, labels=later)) == [["mine", "theirs"]]
    assert "--drop thought" in refused(text, labels=save("all.csv", "step,thought\n0,theirs"))
