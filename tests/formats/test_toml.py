import tomllib

import pytest

import rewardspec as rs
from rewardspec.formats.functions import UNBOUND
from rewardspec.formats.toml.document import find_places

BY_HAND = """\
initial = "search"
terminal = ["done"]
edge = [
  { source = "carry", target = "done", guard = "door", value = 2, name = "out" },
  { source = "carry", target = "carry", guard = "else" },
  { source = "search", target = "carry", guard = "key" },
  { source = "search", target = "search", guard = "!key" },
]
"""


def pointed_at(error):
    """The line that an error names, and the text above its carets."""
    *head, shown, carets = str(error.value).split("\n")
    line = int(head[0].split("line ")[1].split(",")[0])
    return line, shown[carets.index("^") : carets.rindex("^") + 1]


def test_a_file_means_what_the_keywords_mean(fixtures):
    bridge = rs.compile(
        "F(wood & F factory) & F(iron & F factory)",
        name="bridge",
        pay="once",
        ends=True,
        exclusive=[["wood", "iron", "factory"]],
    )
    night = rs.compile("night & !shelter", "pltl", name="out at night", value=-0.1)
    assert rs.load(fixtures / "bridge.toml") == bridge + night


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: "version = 1\n" + text.rstrip(),
        lambda text: text.replace("pltl =", 'language = "pltl"\ntext ='),
        lambda text: "\n".join([*text.split("\n")[1:], text.split("\n")[0]]),
    ],
)
def test_other_ways_to_type_it(fixtures, load_text, retype):
    path = fixtures / "bridge.toml"
    assert load_text(retype(path.read_text()), ".toml") == rs.load(path)


def test_edges_and_formulas_mix(load_text):
    machine = load_text(BY_HAND + '[[reward]]\nvalue = -1\npltl = "mud"', ".toml")
    assert machine.run([{"door"}, {"key", "mud"}, {"door"}, {"door"}]) == [0, -1, 2, 0]


def test_objects_and_ignore_are_shared(load_text):
    machine = load_text(
        'ignore = ["one"]\n[objects]\nroom = ["hall", "attic"]\n'
        '[[reward]]\nignore = ["two"]\nltlf = "forall r in room: F at(r)"',
        ".toml",
    )
    assert machine.propositions == ("at(attic)", "at(hall)")
    assert machine.rewards[0].ignore == ("one", "two")


def test_exclusive_true_covers_its_own_table(load_text):
    rewards = '[[reward]]\nltlf = "a U b"\n{}\n[[reward]]\nltlf = "c"'
    assert load_text(rewards.format("exclusive = true"), ".toml").exclusive == (("a", "b"),)
    assert load_text("exclusive = true\n" + rewards.format(""), ".toml").exclusive == (
        ("a", "b", "c"),
    )


def test_a_function_keeps_the_name_that_the_file_gave_it(load_text, saved):
    text, functions = '[[reward]]\nvalue = "speed"\nltlf = "true"', {"speed": lambda e: e.obs}
    machine = rs.load(
        saved(load_text(text, ".toml", functions=functions), ".json"), functions=functions
    )
    assert machine.step(0, [], rs.Experience(7, 0, 0, {})) == (0, 7)
    with pytest.raises(rs.SpecError, match="Did you mean 'sped'"):
        load_text(text, ".toml", functions={"sped": abs})
    with pytest.raises(rs.SpecError, match="functions="):
        load_text(text, ".toml", functions=UNBOUND).step(0, [], rs.Experience(7, 0, 0, {}))


@pytest.mark.parametrize(
    ("text", "line", "place", "message"),
    [
        ('[[reward]]\nltlf = "a"\nvlaue = 2', 3, "vlaue", "Did you mean 'value'"),
        ('[[reward]]\nLTL = "a"', 2, "LTL", "Did you mean"),
        ('[[rewards]]\nltlf = "a"', 1, "[[rewards]]", "Did you mean 'reward'"),
        ("\n" + "a." * 101 + "a = 1", 2, "a." * 30, "100 dots"),
        ('[reward]\nltlf = "a"', 1, "[", "double brackets"),
        ('ltlf = "a"', 1, "ltlf", r"belongs in a \[\[reward"),
        ('[[reward]]\nltlf = "a"\nversion = 1', 3, "version", "top of the file"),
        ('[[reward]]\nltlf = "a"\n[[reward]]\nvalue = 1', 3, "[[reward]]", "no formula"),
        ('[[reward]]\nltlf = "a"\npltl = "a"', 3, "pltl", "already has a formula"),
        ('[[reward]]\nltlf = "a"\nvalue = nan', 3, "nan", "finite"),
        ('[[reward]]\nltlf = "a"\nvalue = true', 3, "true", "finite"),
        ('[[reward]]\nltlf = "a"\nvalue = "1,5"', 3, '"1,5"', "without quotes"),
        ('[[reward]]\nltlf = "a"\nvalue = "speed"', 3, '"speed"', "functions="),
        ('[[reward]]\npay = "twice"\nltlf = "a"', 2, '"twice"', "'every' or 'once'"),
        ('[[reward]]\nends = True\nltlf = "a"', 2, "T", "lower case"),
        ('[[reward]]\nltlf = "a"\nltlf = "b"', 3, "l", "A key is set once"),
        ('[reward]\nltlf = "a"\n[reward]', 3, "[", "double brackets"),
        ('[[reward]\nltlf = "a"\n[[reward]]', 1, "[", "Write key = "),
        ('[[reward]]\nltlf = "a\nname = "b"', 2, '"', "Close the quotes"),
        ('[[reward]]\nvalue = 0,5\nltlf = "a"', 2, "v", "line 2, column 10.*decimal point"),
        ('[[reward]]\nltlf =\xa0"a"', 2, "\\xa0", "U.00A0 only looks like a space"),
        ("ignore = [\n  'a',\n  b,\n]", 3, "b", "straight quotes"),
        ('[[reward]]\ntext = "a"\nlanguage = "ctl"', 3, '"ctl"', "no language"),
        ('version = 2\n[[reward]]\nfuture = "a"', 1, "2", "Upgrade"),
        ('max_states = 0\n[[reward]]\nltlf = "a"', 1, "0", "at least 1"),
        ('exclusive = [["wod", "iron"]]\n[[reward]]\nltlf = "wood"', 1, "[", "'wood'"),
        ('[[reward]]\nltlf = "a"\n\n[[reward]]\nltlf = "a & ? b"', 5, "?", "not part"),
        ('[[reward]]\nltlf = "\\"a\\" \\u0026 ? b"', 2, "?", "not part"),
        ("[[reward]]\nltlf = '''\n  a &\n  b ?\n'''", 4, "?", "not part"),
        ('[[reward]]\nltlf = """\n  a & \\\n  b ?\n"""', 4, "?", "not part"),
        ('reward = [{ltlf = "a"},\n {name = "]", ltlf = "(b"}]', 2, "(", "never closed"),
        ('[[reward]]\nltlf = "\\Diamond a"', 2, "\\", "single quotes"),
        ('[[reward]]\ntla = "a /\\ b"', 2, "\\", "single quotes"),
        ('[[reward]]\nltlf = "a \\until b"', 2, "\\", "single quotes"),
        ('[[reward]]\nltlf = "F \\neg a"', 2, "\\neg", "single quotes"),
        ('[[reward]]\nltlf = "a U \\top"', 2, "\\top", "single quotes"),
        ('[[reward]]\nltlf = """a /\\\n b"""', 2, "\\", "single quotes"),
        (BY_HAND.replace('"!key"', '"!door"'), 7, '"!door"', r"label \{key\}"),
        (BY_HAND.replace('"else"', '"door &"'), 5, "&", "text ends"),
        (BY_HAND.replace('["done"]', "[]"), 4, '"done"', "terminal ="),
        (BY_HAND.replace("source", "from"), 4, "from", "Did you mean 'source'"),
    ],
)
def test_an_error_shows_its_place(load_text, text, line, place, message):
    with pytest.raises(rs.SpecError, match=message) as error:
        load_text(text, ".toml")
    assert "task.toml" in str(error.value)
    assert pointed_at(error) == (line, place)


@pytest.mark.parametrize("formula", [r"'\neg a \land b'", r'"\\neg a /\\ b"', r'"!a &\nb"'])
def test_backslashes_that_are_meant_work(load_text, formula):
    machine = load_text(f"[[reward]]\nltlf = {formula}", ".toml")
    assert [machine.run([label]) for label in ({"b"}, {"a", "b"})] == [[1], [0]]


def test_limits_apply_and_the_caller_has_the_last_word(load_text):
    text = 'max_states = 5\n[[reward]]\nname = "long"\nltlf = "F[<=20] a"'
    with pytest.raises(rs.LimitError, match=r"max_states = 5.*task.toml.*'long'"):
        load_text(text, ".toml")
    with rs.limits(max_states=100):
        assert load_text(text, ".toml").num_states > 20


def test_a_long_file_can_raise_its_own_limit(load_text):
    text = f'[[reward]]\nltlf = "a" # {"x" * 1_000_000}'
    with pytest.raises(rs.LimitError, match="max_length"):
        load_text(text, ".toml")
    assert load_text(f"max_length = 2_000_000\n{text}", ".toml").propositions == ("a",)


def test_every_value_is_found_where_it_stands():
    text = (
        'a."b.c" = "x = [" # ] = "\n[t]\nlist = [ 1, [2, {k = 3}], # 4,\n 5, ]\n'
        '[[t.u]]\nv = \'\'\'\n[[t.u]]\'\'\'\n[[t.u]]\n[t.u.w]\n\'v\' = """a""b\\""""\nz = 6'
    )
    data, places = tomllib.loads(text), find_places(text)
    scalars = {path: place for path, place in places.items() if place.token not in "[{"}
    assert len(scalars) == 8
    for path, place in scalars.items():
        value = data
        for key in path:
            value = value[key]
        assert tomllib.loads(f"v = {place.token}")["v"] == value
        assert text.startswith(place.token, place.value)
