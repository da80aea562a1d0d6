"""Numbers stay numbers in a CSV file, and text stays text."""

import pandas as pd

from stainshift.core.csv_files import read_csv, write_csv


def test_a_negative_loss_beside_a_model_without_a_history_stays_a_number(tmp_path):
    history = pd.DataFrame({"step": [1, 2], "quantity": "loss", "value": [-0.25, -1e-7]})
    write_csv(tmp_path / "a.csv", pd.concat([pd.DataFrame(columns=history.columns), history]))
    assert (tmp_path / "a.csv").read_text() == "step,quantity,value\n1,loss,-0.25\n2,loss,-1e-07\n"


def test_negative_numbers_get_no_apostrophe_in_any_kind_of_column(tmp_path):
    table = pd.DataFrame({"mixed": [-3, None, "none"], "text": ["-0.5", "-2", None]})
    write_csv(tmp_path / "a.csv", table)
    assert (tmp_path / "a.csv").read_text() == "mixed,text\n-3,-0.5\n,-2\nnone,\n"


def test_formulas_are_guarded_and_come_back_as_they_were_in_every_column(tmp_path):
    texts = ["-log p", "=1+1", "-1+1", "@a", "'-1", "007"]
    write_csv(tmp_path / "a.csv", pd.DataFrame({"patient": texts, "quantity": pd.Categorical(texts)}))
    lines = (tmp_path / "a.csv").read_text().splitlines()
    assert lines[1:6] == [f"'{text},'{text}" for text in texts[:5]]
    assert read_csv(tmp_path / "a.csv").to_dict("list") == {"patient": texts, "quantity": texts}
