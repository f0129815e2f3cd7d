"""The samples of one setup, their statistics, and the table that shows them."""

from dataclasses import dataclass, field
from statistics import geometric_mean, median

from plan import BASELINE, OURS, Row, Setup

FLOOR = "floor"


@dataclass
class Results:
    setup: Setup
    # For each round: library (or FLOOR), then row.
    rounds: list[dict[str, dict[Row, float]]] = field(default_factory=list)

    def samples(self, library: str, row: Row) -> list[float]:
        return [each[library][row] for each in self.rounds if row in each.get(library, {})]

    def typical(self, library: str, row: Row) -> float | None:
        samples = self.samples(library, row)
        return median(samples) if samples else None

    def best_peer(self, row: Row) -> str | None:
        finishers = [peer for peer in self.setup.peers if self.samples(peer, row)]
        finishers.sort(key=lambda peer: median(self.samples(peer, row)))
        return finishers[0] if finishers else None

    def ratios(self, row: Row) -> list[float]:
        """Ours over the best peer's within each round, since the machine changes between rounds."""
        peer = self.best_peer(row)
        return [
            each[OURS][row] / each[peer][row]
            for each in self.rounds
            if peer is not None and row in each[OURS] and row in each[peer]
        ]

    def median_ratios(self) -> dict[Row, float]:
        return {row: median(self.ratios(row)) for row in self.setup.rows if self.ratios(row)}

    def is_complete(self) -> bool:
        """Peers may fail, but no build of Bulkhead."""
        return all(
            len(self.samples(library, row)) == len(self.rounds)
            for library in {OURS, BASELINE} & {OURS, *self.setup.peers}
            for row in self.setup.rows
        )

    def cell(self, library: str | None, row: Row) -> str:
        value = None if library is None else self.typical(library, row)
        if library is None or value is None:
            return "-"
        if row.work == "memory":
            text = f"{value / 1024:.1f} MiB"
        elif row.work == "exposed":
            text = f"{value:.1f}%"
        elif value >= 1e6:
            text = f"{value / 1e6:.2f} s"
        else:
            text = f"{value / 1e3:.3g} ms" if value >= 999.5 else f"{value:.3g} us"
        missing = len(self.rounds) - len(self.samples(library, row))
        return text + (f" ({missing} failed)" if missing else "")

    def line(self, row: Row) -> list[str]:
        peer, ratios = self.best_peer(row), self.ratios(row)
        return [
            *[row.label, self.cell(OURS, row), self.cell(peer, row), peer or "-"],
            f"{median(ratios):.2f}" if ratios else "-",
            f"{min(ratios):.2f} to {max(ratios):.2f}" if ratios else "-",
            self.cell(FLOOR, row),
        ]

    def table(self) -> str:
        """In Markdown."""
        lines = [["row", "Bulkhead", "best peer", "which", "ratio", "spread", "floor"]]
        lines += [self.line(row) for row in self.setup.rows]
        widths = [max(map(len, column)) for column in zip(*lines)]
        lines.insert(1, ["-" * width for width in widths])
        text = [f"### {self.setup.name}: {self.setup.ranks} ranks, {len(self.rounds)} rounds", ""]
        text += ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines]
        for peer in self.setup.peers:
            if lost := [row.label for row in self.setup.rows if not self.samples(peer, row)]:
                text.append(f"\n{peer} finished no round of: {', '.join(lost)}.")
        ratios = self.median_ratios()
        if len(ratios) > (0 if BASELINE in self.setup.peers else 2):
            worst = max(ratios, key=lambda row: ratios[row])
            text.append(
                f"\nGeometric mean of the ratios: {geometric_mean(ratios.values()):.2f}. "
                f"Highest: {ratios[worst]:.2f} ({worst.label})."
            )
        return "\n".join(text) + "\n"


def summarize(everything: list[Results]) -> str:
    """The figures by which a build is judged against its baseline."""
    text = ["### This build over the baseline", ""]
    if ratios := [ratio for each in everything for ratio in each.median_ratios().values()]:
        text.append(f"Geometric mean of all {len(ratios)} ratios: {geometric_mean(ratios):.3f}.")
    for each in everything:
        if latency := each.median_ratios().get(Row("pingpong", 8)):
            text.append(f"Ratio of the 8-byte latency in {each.setup.name}: {latency:.3f}.")
    return "\n".join(text)
