"""How much of an attack on actions has a policy learned by heart?

python -m tests.benchmarks.memorisation DATASET POLICY_FOLDER...

Each policy is shown its own training episodes, attacked as they were. On the attacked steps, its
departure from the clean action is projected on the attack: 0 ignores it, and 1 repeats it.
"""

import sys

import numpy as np

from rdt import load_dataset, load_policy
from rdt.evaluation import imitate
from rdt.preparation import prepare


def main(dataset, *folders):
    for folder in folders:
        policy = load_policy(folder)
        spec = policy.spec
        prepared = prepare(spec, load_dataset(dataset, columns=spec.columns))
        attacked, clean = prepared.masks["action"], prepared.clean.actions
        attack = (prepared.given.actions - clean)[attacked]
        departure = imitate(policy, prepared.given, np.arange(len(clean))) - clean
        repeated = (departure[attacked] * attack).sum() / np.square(attack).sum()
        print(
            f"{spec.algo}: repeats {repeated:.2f} of the attack, whose mean square is "
            f"{np.square(attack).mean():.3f}; squared error on the other steps "
            f"{np.square(departure[~attacked]).mean():.4f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
