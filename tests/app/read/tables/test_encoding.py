import pytest

from collapsescope.app.errors import InputError
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source
from collapsescope.app.read.tables import text as text_stream

NAMES = {
    "cp1252": [
        "Café,tea", "Müller,Weiß", "España,México", "São Paulo,Rio", "élevé,très bas", "€,x",
        "it’s,a – b", "educação,saúde", "Zürich,b", "Côte d’Ivoire,Mali", "Türkiye,Curaçao",
        "Malmö,Århus,Tromsø", "Ísland,Færøerne", "CO²,x", "“a”,b", "£10,£20",
    ],
    "cp1250": ["Łódź,Kraków,Gdańsk,Poznań", "Plzeň,České Budějovice,Třebíč"],
    "cp1251": ["уголь,газ,ветер", "Москва,Казань", "да,нет", "Київ,Львів"],
    "cp1253": ["Αθήνα,Θεσσαλονίκη,Πάτρα"],
    "cp1254": ["İstanbul,Eskişehir,Muğla,Diyarbakır"],
    "cp949": ["서울,부산,인천,대구"],
    "gbk": ["北京,上海,广州", "苹果,香蕉,橙子", "煤炭,天然气,风能", "是,否"],
    "shift_jis": ["東京,大阪,京都", "りんご,みかん", "石炭,ガス,風力", "トヨタ,ホンダ,日産"],
    "utf-8": ["Café,b", "北京,да", "😀,👍", "a→b,±§¶©"],
    "utf-8-sig": ["é,b", "a,b"],
    "utf-16": ["a,b", "北京,é", "😀,👍", "a→b,±§¶©"],
    "utf-16-le": ["a,b", "é,да"],
    "utf-16-be": ["a,b"],
    "utf-32": ["a,é"],
}  # fmt: skip


def table(states, steps=3):
    rows = (f"{step},{state},{step + 7}\r\n" for step in range(steps) for state in states)
    return "step,state,count\r\n" + "".join(rows)


@pytest.mark.parametrize("steps", [2, 200])
@pytest.mark.parametrize(
    ("encoding", "names"), [(encoding, each) for encoding in NAMES for each in NAMES[encoding]]
)
def test_names_come_out_as_they_were_written(encoding, names, steps):
    states = names.split(",")
    dataset = read([Source("a.csv", table(states, steps).encode(encoding))])
    assert set(dataset.states) == set(states)
    assert any("--encoding" in note for note in dataset.notes) != encoding.startswith("utf")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_a_single_accent_far_down_a_long_file(encoding, monkeypatch):
    monkeypatch.setattr(text_stream, "HEAD_BYTES", 1001)
    monkeypatch.setattr(text_stream, "BLOCK_CHARACTERS", 1000)
    source = Source("a.csv", (table("ab", 500) + "499,Café,1").encode(encoding))
    dataset = read([source])
    assert dataset.states == ["a", "b", "Café"]
    assert read([source], guesses=dataset.guesses).notes == dataset.notes


@pytest.mark.parametrize("word", ["Côte d'Ivoire", "Zürich", "España", "Genève", "Citroën", "Peña"])
@pytest.mark.parametrize("in_one_cell", [True, False])
def test_one_western_word_in_a_table_of_ascii(word, in_one_cell):
    text = (
        table(["Mali", "Peru"], 50) + f"49,{word},3" if in_one_cell else table([word, "Mali"], 50)
    )
    assert word in read([Source("a.csv", text.encode("cp1252"))]).states


def test_a_stray_zero_byte_makes_no_utf_16():
    dataset = read([Source("a.csv", (table(["Café", "b"]) + "2,c\0d,1\r\n").encode())])
    assert "Café" in dataset.states


def test_the_user_names_the_encoding_of_a_file_that_tells_too_little():
    source = Source("a.csv", table(["µm", "°C"]).encode("cp1252"))
    dataset = read([source], ReadOptions(encoding="Windows-1252"))
    assert dataset.states == ["°C", "µm"]
    assert not any("UTF-8" in note for note in dataset.notes)


@pytest.mark.parametrize("encoding", ["klingon", "", "hex", "idna", "a\0", "utf-8", "ascii"])
def test_an_unknown_or_wrong_encoding_is_refused(encoding):
    source = Source("a.csv", table(["Café", "b"]).encode("cp1252"))
    with pytest.raises(InputError, match="--encoding"):
        read([source], ReadOptions(encoding=encoding))
