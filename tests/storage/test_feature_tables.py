import numpy as np
import pytest

from phaserec import InputError, read_table

CLEAN = "width,kind,mass\n1.5,Cat,-20\n0.25,dog,3e2\n7,Cat,1.125\n"
FEATURES = [[1.5, -20], [0.25, 300], [7, 1.125]]


def read(tmp_path, text, label="kind", **options):
    (tmp_path / "t.csv").write_bytes(text.encode())
    return read_table(tmp_path / "t.csv", label, **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.upper().replace("7,CAT", "7,cat"),
        "Animals, by kind and size\n,,\n" + CLEAN.replace("\n", "\n\n,,\n"),
        "kind\n\n" + CLEAN,
        CLEAN.replace(",", " , ").replace("\n", ",,\n").replace("-", "\N{MINUS SIGN}"),
        'width,"kind",mass\n"1,5",Cat,-20\n"0,25","dog",3e2\n7,Cat,"1,125"',
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    table = read(tmp_path, text)
    assert table.pool.features.tolist() == FEATURES
    assert (table.labels.tolist(), table.class_names) == ([0, 1, 0], ("cat", "dog"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("0.25", ""), "row 3, column 'width' is empty"),
        (CLEAN.replace("dog", ""), "row 3, column 'kind' is empty"),
        ("title\n\n" + CLEAN.replace("3e2", "heavy"), "row 5, column 'mass': 'heavy'"),
        (CLEAN.replace("3e2", "nan"), "row 3, column 'mass': 'nan'"),
        (CLEAN.replace("3e2", "1e999"), "column mass: inf"),
        (CLEAN.replace("3e2", "1_000"), "not a plain number"),
        (CLEAN.replace("1.5", "1,5"), "row 2 has 4 cells"),
        (CLEAN.replace("3e2", '"1,300"'), "row 3, column 'mass': '1,300'"),
        ("a;kind\n1,250;x\n2,500;y\n", "may be grouping thousands"),
        ("a;kind\n1.250;x\n2.500;y\n", "may be grouping thousands"),
        (CLEAN.replace("kind", "kinds"), "did you mean 'kinds'"),
        (CLEAN.replace("mass", "Width"), "2 columns are called"),
        (CLEAN.replace("width", ""), "column 1 has no name"),
        (CLEAN.replace("dog", '"dog'), "not valid CSV"),
        (CLEAN + "2,cat.,3", "only one row has the label 'cat.'"),
        ("width,kind\n", "no rows"),
    ],
)
def test_faults_are_named_by_row_and_column(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_options_settle_what_a_file_leaves_open(tmp_path):
    table = read(tmp_path, ";a;kind\n0;1,250;10\n1;2,500;-1\n2;3;10.0\n", decimal=",", ignore=[""])
    assert table.pool.features.tolist() == [[1.25], [2.5], [3]]
    assert (table.labels.tolist(), table.class_names) == ([1, 0, 1], ("-1", "10"))


def test_a_new_table_is_held_to_the_old_columns_and_classes(tmp_path):
    known = {"features": ["width", "mass"], "classes": ["cat", "dog"]}
    table = read(tmp_path, "Mass,note,kind,Width\n2,x,DOG,1\n", **known)
    assert (table.pool.features.tolist(), table.labels.tolist()) == ([[1, 2]], [1])
    assert read(tmp_path, "mass,width\n2,1\n", None, **known).labels.tolist() == [-1]
    with pytest.raises(InputError, match="'fox' is not among"):
        read(tmp_path, "mass,kind,width\n2,fox,1\n", **known)


def test_numpy_files(tmp_path):
    np.save(tmp_path / "plain.npy", np.c_[FEATURES, [5, 8, 5]])
    np.savez(tmp_path / "arrays.npz", x=np.reshape(FEATURES, (3, 1, 2)), y=["b", "c", "b"])
    for table in (
        read_table(tmp_path / "plain.npy", "-1"),
        read_table(tmp_path / "arrays.npz", "y"),
    ):
        assert (table.pool.features.tolist(), table.labels.tolist()) == (FEATURES, [0, 1, 0])
