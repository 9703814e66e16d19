import zlib
from collections import Counter

import pytest

import rewardspec as rs
from rewardspec.worlds.craft import craft_map, map_files, read_map

SMALL = "XXXXXX\nXA  aX\nX X fX\nXXXXXX\n"


@pytest.mark.parametrize("seed", range(11))
def test_generated_maps_have_the_papers_shape_and_objects(seed):
    plan = read_map(craft_map(seed))
    assert (plan.rows, plan.columns, plan.start, len(plan.free)) == (41, 41, (20, 20), 39 * 39)
    assert Counter(plan.objects.values()) == {
        **dict.fromkeys(["wood", "grass", "iron"], 5),
        **dict.fromkeys(["toolshed", "workbench", "factory", "gold", "gem"], 2),
    }


def test_a_seed_names_one_map_for_good():
    assert len({craft_map(seed) for seed in range(11)}) == 11
    assert zlib.crc32(craft_map(1).encode()) == 316453590


def test_the_smallest_map_holds_everything():
    assert len(read_map(craft_map(0, size=6)).objects) == 25
    with pytest.raises(rs.SpecError, match="size"):
        craft_map(0, size=5)


@pytest.mark.parametrize(
    "text",
    [
        SMALL.rstrip(),
        "\ufeff" + SMALL.replace("\n", "\r\n"),
        SMALL.replace("\n", "\r"),
        "\n\n" + SMALL.replace("\n", " \t\n\n"),
        SMALL.replace("\n", "\n    "),
        SMALL.replace(" ", "."),
        SMALL.replace(" ", "\xa0"),
    ],
)
def test_a_map_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "map.txt").write_bytes(text.encode())
    plan = read_map(tmp_path / "map.txt")
    assert plan == read_map(SMALL)
    assert (plan.start, plan.objects) == ((1, 1), {(1, 4): "wood", (2, 4): "iron"})
    assert (2, 2) in plan.blocks


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SMALL.replace("f", "q"), "line 3, column 5: 'q' is not part of a map"),
        (SMALL.replace("  ", "\t"), r"line 2, column 3: '\\t'"),
        (SMALL.replace("  ", " "), "line 2: this row has 5 cells, but the first has 6"),
        (SMALL.replace("aX", "a "), "line 2, column 5: a map needs a ring of walls"),
        (SMALL.replace("A", " "), "exactly one A, for the start, but has 0"),
        (SMALL.replace("a", "A"), "exactly one A, for the start, but has 2"),
        ("\n", "exactly one A"),
        ("missing.txt", "Cannot read missing.txt"),
    ],
)
def test_a_faulty_map_is_refused_with_its_place(text, message):
    with pytest.raises(rs.SpecError, match=message):
        read_map(text)


def test_a_walled_off_object_is_out_of_reach():
    assert read_map("XXXXXX\nXAaXfX\nXXXXXX").objects_within_reach() == {"wood"}


def test_a_folders_maps_count_from_one_in_numeric_order(tmp_path):
    with pytest.raises(rs.SpecError, match="has no map_1"):
        map_files(tmp_path)
    for name in ["map_0.txt", "map_10.txt", "map_02.txt", "Map_1.TXT", "._map_3.txt", "notes.txt"]:
        (tmp_path / name).touch()
    assert [path.name for path in map_files(tmp_path).values()] == [
        "Map_1.TXT",
        "map_02.txt",
        "map_10.txt",
    ]
    (tmp_path / "map_2.txt").touch()
    with pytest.raises(rs.SpecError, match="same number"):
        map_files(tmp_path)
