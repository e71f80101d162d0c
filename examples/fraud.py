"""A fraud tree, from training to the day that it goes wrong. Run `python examples/fraud.py FOLDER`.

The 180,000 card payments are synthetic. An overgrown tree is set beside a pruned one. Then a new kind of
fraud arrives, which the pruned tree waves through, and `monitor` names the rule that it hides in.
"""

import csv
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np

MERCHANTS = {"grocery": -1.0, "fuel": -0.5, "restaurant": -0.5, "gift cards": 0.0, "travel": 0.7, "electronics": 1.2}


def payments(rng, rows, first_day, days):
    amount = rng.lognormal(3.6, 1.1, rows).round(2)
    account_days = rng.exponential(700, rows).astype(int)
    distance, hour = rng.lognormal(2, 1.5, rows).round(1), rng.integers(24, size=rows)
    merchant = rng.choice(list(MERCHANTS), rows, p=[0.35, 0.15, 0.25, 0.03, 0.1, 0.12])
    log_odds = -5.8 + 2.6 * (amount > 300) + 2.1 * (distance > 100) + 1.3 * (hour < 5)
    fraud = rng.random(rows) < 1 / (1 + np.exp(-log_odds - [MERCHANTS[each] for each in merchant]))
    day = [first_day + timedelta(int(offset)) for offset in rng.integers(days, size=rows)]
    return list(zip(day, amount, account_days, distance, hour, merchant, fraud.astype(int), strict=True))


def card_testing(rng, rows, first_day, days):
    """Small payments from new accounts, all for gift cards."""
    return [
        (day, round(rng.uniform(1, 9), 2), rng.integers(5), distance, hour, "gift cards", 1)
        for day, _, _, distance, hour, _, _ in payments(rng, rows, first_day, days)
    ]


def write(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [("day", "amount", "account_days", "distance_km", "hour", "merchant", "fraud"), *rows]
        )


def tree2code(story, command):
    print(f"\n# {story}\n$ tree2code {command}", flush=True)
    if subprocess.run([sys.executable, "-m", "tree2code", *command.split()], cwd=folder, check=False).returncode > 1:
        sys.exit(2)


if __name__ == "__main__":
    folder, rng = Path(sys.argv[1]), np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    write(folder / "history.csv", payments(rng, 180_000, date(2025, 1, 1), 180))
    write(folder / "quiet.csv", payments(rng, 14_000, date(2025, 7, 1), 14))
    write(
        folder / "wave.csv", payments(rng, 14_000, date(2025, 7, 15), 14) + card_testing(rng, 240, date(2025, 7, 25), 4)
    )

    train = "train history.csv --target fraud --drop day"
    tree2code("Unpruned, it learns its rows by heart.", f"{train} --ccp-alpha 0 --min-samples-leaf 1 -o overgrown.json")
    tree2code("Pruned, it is small, and better on the holdout.", f"{train} --cutoff cost_ratio=10 -o pruned.json")
    tree2code("Two ordinary weeks raise no alert.", "monitor pruned.json quiet.csv")
    tree2code("Then thieves start to test stolen cards.", "monitor pruned.json wave.csv --by day -o report.html")
