"""The tables of docs/results.md, from the rows that grid.py wrote.

python tests/benchmarks/grid_tables.py data/results/grid.csv

Methods are compared only on the cells (dataset, corruption, seed) that all of them have.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean, variance

TRANSFORMERS = ("dt", "rdt", "rdt-auto")
PARTS = ("dt", "loss alone", "repair alone", "rdt-auto")


def shared_cells(rows, methods, size="small", measure="score"):
    """{(dataset, corruption, seed): {method: score}}"""
    cells = defaultdict(dict)
    for row in rows:
        if row["size"] == size and row["method"] in methods:
            cells[row["dataset"], row["corruption"], row["seed"]][row["method"]] = float(
                row[measure]
            )
    return {cell: scores for cell, scores in cells.items() if len(scores) == len(methods)}


def estimate(values, sign=""):
    """The mean of {cell: value}, and its standard error. The datasets are fixed, so only seeds
    count as chance. One seed's corruptions share their sample, so they are averaged first."""
    groups = defaultdict(lambda: defaultdict(list))
    for (dataset, _, seed), value in values.items():
        groups[dataset][seed].append(value)
    by_dataset = [[fmean(each) for each in seeds.values()] for seeds in groups.values()]
    mean = f"{fmean(map(fmean, by_dataset)):{sign}.1f}"
    if min(map(len, by_dataset)) < 2:
        return mean
    error = sum(variance(each) / len(each) for each in by_dataset) ** 0.5 / len(by_dataset)
    return f"{mean} ± {error:.1f}"


def table(title, methods, lines, leads=()):
    """`lines` are {label: cells}. `leads` are pairs of methods whose difference is shown."""
    header = [title, "Runs each", *methods, *(f"{a} − {b}" for a, b in leads)]
    text = ["| " + " | ".join(header) + " |", "|---" + "|--:" * (len(header) - 1) + "|"]
    for label, cells in lines.items():
        if not cells:
            continue
        figures = [estimate({at: got[each] for at, got in cells.items()}) for each in methods]
        figures += [
            estimate({at: got[a] - got[b] for at, got in cells.items()}, "+") for a, b in leads
        ]
        text.append("| " + " | ".join([label, str(len(cells)), *figures]) + " |")
    return "\n".join(text) if text[2:] else ""


def split(cells, place):
    lines = defaultdict(dict)
    for cell, scores in cells.items():
        lines[cell[place]][cell] = scores
    return dict(sorted(lines.items()))


def clean_and_corrupted(cells, suffix=""):
    return {
        f"Clean{suffix}": {at: got for at, got in cells.items() if at[1] == "none"},
        f"Corrupted{suffix}": {at: got for at, got in cells.items() if at[1] != "none"},
    }


def tables(rows):
    cells = shared_cells(rows, TRANSFORMERS)
    common = shared_cells(rows, TRANSFORMERS, measure="score_at_common_target")
    clean, corrupted = clean_and_corrupted(cells).values()
    overall = clean_and_corrupted(cells) | clean_and_corrupted(common, ", common target")
    leads = [("rdt", "dt"), ("rdt-auto", "dt")]
    yield table("Data", TRANSFORMERS, overall, leads)
    yield table("Corruption", TRANSFORMERS, split(corrupted, 1), leads)
    yield table("Dataset, corrupted", TRANSFORMERS, split(corrupted, 0), leads)
    yield table("Dataset, clean", TRANSFORMERS, split(clean, 0))
    yield table("Corruption", PARTS, split(shared_cells(rows, PARTS), 1))

    pair = ("dt", "rdt-auto")
    full = shared_cells(rows, pair, "fast")
    small = {at: got for at, got in shared_cells(rows, pair).items() if at in full}
    sizes = clean_and_corrupted(full, ", fast") | clean_and_corrupted(small, ", small")
    yield table("Data and size", pair, dict(sorted(sizes.items())))


if __name__ == "__main__":
    with Path(sys.argv[1]).open() as file:
        print("\n\n".join(filter(None, tables(list(csv.DictReader(file))))))
