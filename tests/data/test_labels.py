"""Joining reasoning from a second file."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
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
        ("a,0,0,p\na,3,NA,q", ["p", None, None, "q", "q"]),
    ],
    ids=["ends included", "touching ends", "nested", "events", "an open end, from R"],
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
        ("l.srt", SRT.replace("000 -->", "000 ->"), "l.srt, line 7"),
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


@pytest.mark.parametrize(
    ("column", "options"),
    [("video_id", {}), ("Clip", {}), ("tape", {"rename": {"tape": "episode"}})],
)
def test_labels_go_to_the_episode_that_they_name(imported, refused, column, options):
    text = f"{column},start_frame,stop_frame,narration\nb,0,1,stop\na,1,2,go on"
    assert thoughts(imported(STEPS, labels=save("l.csv", text), **options)) == JOINED
    message = refused(STEPS, labels=save("l.csv", text.replace("\nb,", "\nc,")), **options)
    assert f"no episode 'c', which the column {column} names" in message


def test_a_column_that_seems_to_name_episodes_must_be_settled(imported, refused):
    steps, labels = "episode,x,action\na,0,0", save("l.csv", "tape,step,thought\na,0,p")
    assert "--rename tape=episode" in refused(steps, labels=labels)
    assert thoughts(imported(steps, labels=labels, drop=["tape"])) == [["p"]]


def test_one_rename_serves_both_files(imported, refused):
    steps = STEPS.replace("episode", "who").replace(",x,", ",text,")
    labels = save("l.csv", "who,t0,t1,text\nb,0,1,stop\na,1,2,go on")
    rename = {"who": "episode", "t0": "start_step", "t1": "end_step", "text": "x"}
    assert thoughts(imported(steps, labels=labels, rename=rename)) == JOINED
    assert "Unknown column 't2'" in refused(steps, labels=labels, rename={**rename, "t2": "x"})


@pytest.mark.parametrize(("column", "period"), [("step", 1), ("time", 0.5)])
def test_a_thought_for_each_step_is_not_stretched(imported, column, period):
    rows = "".join(f"a,{step * period},say {step}\n" for step in range(3))
    labels, said = save("l.csv", f"episode,{column},thought\n{rows}"), ["say 0", "say 1", "say 2"]
    assert thoughts(imported(STEPS, labels=labels))[0] == [*said, None, None]
    assert thoughts(imported(STEPS, labels=labels, hold=True))[0] == [*said, "say 2", "say 2"]


@pytest.mark.parametrize("digits", [3, 12])
def test_rounded_times_start_no_label_late(imported, digits):
    times = 3000 + np.arange(300) / 30
    columns = {"episode": [0] * 300, "time": times.astype(np.float32), "x": times}
    pq.write_table(pa.table({**columns, "action": [0] * 300}), "t.parquet")
    rows = "".join(f"{times[at]:.{digits}f},from {at}\n" for at in range(0, 300, 5))
    labels = save("l.csv", f"start_time,thought\n{rows}")
    dataset = imported(Path("t.parquet").read_bytes(), "steps.parquet", labels=labels)
    assert thoughts(dataset) == [[f"from {at - at % 5}" for at in range(300)]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("l.srt", SRT.replace("<i>go</i>", "{\\an8}<I>go</I>").replace("stop", "<FONT a=b>stop")),
        (
            "l.vtt",
            "WEBVTT\nKind: captions\n\n00:00.400 --> 00:01.490 align:start\n \n"
            "go<00:00:00.500><c> on</c>\n\n00:01.490 --> 00:01.500\ngo on\n \n\n"
            "00:01.500 --> 00:01.500\ngo on\nand\n\n00:01.500 --> 00:01.500\nand\n \n\n"
            "00:10.000 --> 00:10.600\n \nstop",
        ),
    ],
    ids=["capital tags", "automatic"],
)
def test_captions_as_programs_write_them(imported, name, text):
    assert thoughts(imported(STEPS, labels=save(name, text))) == JOINED


def test_rolling_captions_say_each_line_once(imported):
    cues = ("one", "one\ntwo", "one\ntwo\nthree", "two\nthree\nfour", "five\nsix")
    text = "".join(
        f"\n\n00:{at / 2:06.3f} --> 00:{at / 2 + 0.5:06.3f}\n{cue}" for at, cue in enumerate(cues)
    )
    dataset = imported(STEPS, labels=save("l.vtt", f"WEBVTT{text}"))
    assert thoughts(dataset)[0] == ["one", "two", "three", "four", "five six"]
