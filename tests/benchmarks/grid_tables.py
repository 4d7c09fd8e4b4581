"""The tables of docs/results.md, from the rows that grid.py wrote.

python tests/benchmarks/grid_tables.py data/results/grid.csv

Methods are compared only on the cells (dataset, corruption, seed) that all of them have.
"""

import csv
import sys
from collections import defaultdict
from importlib.resources import files
from pathlib import Path
from statistics import fmean, variance

from scipy.stats import spearmanr

TRANSFORMERS = ("dt", "rdt", "rdt-auto")
PARTS = ("dt", "loss alone", "repair alone", "rdt-auto")
BASELINES = ("bc", "rbc", "defog", "iql", "riql", "cql", "uwmsg", "rorl")
SIZES = ("small", "fast")
PUBLISHED = files("rdt_data") / "published" / "rdt-scores.csv"


def shared_cells(rows, methods, size="small", measure="score"):
    """{(dataset, corruption, seed): {method: score}}. `size` is the transformers'."""
    cells = defaultdict(dict)
    for row in rows:
        method = row["method"]
        if method in methods and (row["size"] == size or method in BASELINES):
            cells[row["dataset"], row["corruption"], row["seed"]][method] = float(row[measure])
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


def markdown(header, lines):
    text = ["| " + " | ".join(line) + " |" for line in (header, *lines)]
    text.insert(1, "|---" + "|--:" * (len(header) - 1) + "|")
    return "\n".join(text) if lines else ""


def scores_of(method, cells):
    return {at: got[method] for at, got in cells.items()}


def table(title, methods, lines, leads=()):
    """`lines` are {label: cells}. `leads` are pairs of methods whose difference is shown."""
    header = [title, "Runs each", *methods, *(f"{a} − {b}" for a, b in leads)]
    text = []
    for label, cells in lines.items():
        if not cells:
            continue
        figures = [estimate(scores_of(each, cells)) for each in methods]
        figures += [
            estimate({at: got[a] - got[b] for at, got in cells.items()}, "+") for a, b in leads
        ]
        text.append([label, str(len(cells)), *figures])
    return markdown(header, text)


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


def published_means():
    """By method: a tenth of each medium-replay set, under the three random corruptions."""
    scores = defaultdict(list)
    for row in csv.DictReader(PUBLISHED.read_text().splitlines()):
        if (row["data_fraction"], row["mode"]) == ("0.1", "random"):
            scores[row["algorithm"]].append(float(row["score_mean"]))
    return {method: fmean(each) for method, each in scores.items()}


def ranking(rows):
    """Every method, best first, beside the paper's mean."""
    methods, paper = (*TRANSFORMERS, *BASELINES), published_means()
    if not (cells := shared_cells(rows, methods)):
        return
    ours = {method: fmean(scores_of(method, cells).values()) for method in methods}
    parts = split(cells, 1) | split(cells, 0) | {"All": cells}
    lines = [
        [
            method,
            *(estimate(scores_of(method, part)) for part in parts.values()),
            f"{paper[method]:.1f}" if method in paper else "",
        ]
        for method in sorted(methods, key=ours.get, reverse=True)
    ]
    titles = [title.removesuffix("-medium-replay").removesuffix(":random") for title in parts]
    yield markdown(["Method", *titles, "The paper"], lines)
    agreement = spearmanr([ours[method] for method in paper], list(paper.values())).statistic
    yield f"{len(cells)} runs each. Spearman's correlation with the paper: {agreement:.2f}."


def by_size(rows):
    lines = {}
    for method in TRANSFORMERS:
        small, fast = (scores_of(method, shared_cells(rows, [method], size)) for size in SIZES)
        both = {at: {"small": small[at], "fast": fast[at]} for at in small if at in fast}
        lines |= {f"{method}, {name}": cells for name, cells in split(both, 1).items()}
    return table("Method and corruption", SIZES, lines, [("fast", "small")])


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
    yield from ranking(rows)
    yield table("Corruption", PARTS, split(shared_cells(rows, PARTS), 1))
    yield by_size(rows)


if __name__ == "__main__":
    with Path(sys.argv[1]).open() as file:
        print("\n\n".join(filter(None, tables(list(csv.DictReader(file))))))
