"""The kinds of node that a model's graph may hold, by their names in the model file."""

from flowjury.scoring.nodes.base import Node
from flowjury.scoring.nodes.bayes import Bayes
from flowjury.scoring.nodes.clusters import Clusters
from flowjury.scoring.nodes.columns import Encode, Impute, Join, Scale, Select
from flowjury.scoring.nodes.dense import Dense
from flowjury.scoring.nodes.expert import Expert
from flowjury.scoring.nodes.forest import Forest
from flowjury.scoring.nodes.neighbours import Neighbours
from flowjury.scoring.nodes.pairwise import Pairwise
from flowjury.scoring.nodes.svm import KernelMachine
from flowjury.scoring.nodes.tree import ManyWayTree
from flowjury.scoring.nodes.votes import Link, WeightedVote

KINDS: dict[str, type[Node]] = {
    "bayes": Bayes,
    "clusters": Clusters,
    "dense": Dense,
    "encode": Encode,
    "expert": Expert,
    "forest": Forest,
    "impute": Impute,
    "join": Join,
    "kernel_machine": KernelMachine,
    "link": Link,
    "neighbours": Neighbours,
    "pairwise": Pairwise,
    "scale": Scale,
    "select": Select,
    "tree": ManyWayTree,
    "vote": WeightedVote,
}
NAMES = {kind: name for name, kind in KINDS.items()}
