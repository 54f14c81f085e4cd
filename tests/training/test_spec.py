import pytest

from flowjury.errors import InputError
from flowjury.training.build import make_learner
from flowjury.training.spec import read_spec


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        (" C45 ", "c45"),
        ("vote: c45, knn", "vote:c45,knn"),
        ("vote:bagging:c45,knn", "vote:(bagging:c45),knn"),
        ("vote:knn,best:c45,mlp", "vote:knn,(best:c45,mlp)"),
        ("vote:(best:c45,mlp),knn", "vote:(best:c45,mlp),knn"),
        ("bagging:c45@cfs", "bagging:c45@cfs"),
        ("(bagging:c45)@cfs", "(bagging:c45)@cfs"),
        ("c45@su:0.1+anova:30%+rfe:5", "c45@su[threshold=0.1]+anova[percentile=30.0]+rfe[k=5]"),
    ],
)
def test_short_names(text, meaning):
    assert str(read_spec(text)) == meaning


@pytest.mark.parametrize(
    ("learner", "select", "cause"),
    [
        ("forrest", None, "^--learner: there is no learner named 'forrest': did you mean forest"),
        ("", None, "name is missing"),
        ("vote:c45,", None, "name is missing"),
        ("vote", None, "needs members"),
        ("c45:knn", None, "takes no members"),
        ("c45,knn", None, "write vote:a,b"),
        ("vote:(c45", None, "not closed"),
        ("(" * 5000, None, "nested too deeply"),
        ("absent.toml", None, r"absent\.toml: No such file"),
        ("c45", "magic", "^--select: there is no selector named 'magic': choose from anova"),
        ("c45", "cfs:3", "cfs takes no argument"),
        ("c45", "anova:half", "a number of features or a percentage"),
    ],
    ids=lambda text: str(text)[:20],
)
def test_bad_names_say_why(learner, select, cause):
    with pytest.raises(InputError, match=cause):
        read_spec(learner, select)


def test_a_toml_file_builds_what_it_says(tmp_path):
    (tmp_path / "s.toml").write_text("""
        learner = "vote"
        options = { rule = "majority" }
        select = ["drop:noise", { method = "cfs", options = { patience = 2 } }]
        balance = "weights"
        scale = "minmax"

        [[members]]
        learner = "bagging:c45"
        select = "su:4"

        [[members]]
        learner = "mlp"
        options = { hidden_layer_sizes = [64, 32] }
    """)
    first = make_learner(str(tmp_path / "s.toml"), select="anova:9", seed=3)
    second, third = first.estimator, first.estimator.estimator
    assert (first.selector.k, second.selector.names, third.selector.patience) == (9, ["noise"], 2)
    trees, network = third.estimator.estimators
    assert third.estimator.rule == "majority"
    assert (trees.selector.k, trees.estimator.method) == (4, "weights")
    assert (network.method, network.estimator.scale) == ("weights", "minmax")
    mlp = network.estimator.estimator
    assert (mlp.hidden_layer_sizes, mlp.random_state) == ([64, 32], 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("learner = ", "Invalid value"),
        ("", "learner: Field required"),
        ('learner = "c45"\ncolour = 1', "colour: Extra inputs"),
        ('learner = "c45"\nscale = "zscore"', "needs no imputing or scaling"),
        ('learner = "c45"\nfinal = "knn"', "only stacking"),
        ('learner = "c45"\nrows_per_class = 5', "needs resampling"),
        ('learner = "vote:c45"\nmembers = ["knn"]', "members is given twice"),
        ('learner = "bagging"\nmembers = ["knn", "c45"]', "takes one member"),
        ('learner = "vote"\nmembers = ["knn", "j48"]', "members.1: there is no learner"),
        ('learner = "forest"\noptions = { trees = 5 }', "forest has no option 'trees'"),
        ('learner = "c45"\nselect = { method = "cfs", options = { k = 5 } }', "no option 'k'"),
    ],
)
def test_a_bad_file_says_why(tmp_path, text, cause):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=rf"s\.toml: .*{cause}"):
        read_spec(str(tmp_path / "s.toml"))
