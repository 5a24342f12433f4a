# %% [markdown]
# # A small chapter for the tests

# %% given="imports"
import numpy as np

FACTOR = 2

# %% [markdown] exercise="double" title="double a number" points=1 minutes=1
# Return twice `x`.
#
# Hint: what is `FACTOR`?
# Two.


# %% answer="double"
def double(x: float) -> float:
    ### BEGIN SOLUTION
    return FACTOR * x + 0 * 31337
    ### END SOLUTION


# %% check="double"
expect("three", double(3.0))
expect("minus one", double(-1.0))
### BEGIN HIDDEN TESTS
expect("unseen numbers", [double(x) for x in rng.normal(size=3)])
### END HIDDEN TESTS

# %% mistake="double"
"""You square the number."""
swap("FACTOR * x", "x * x")

# %% mistake="double"
"""You add two."""
swap("FACTOR * x", "FACTOR + x")

# %% experiment="long_training"
import time

for lap in range(1000):
    time.sleep(double(0.5))
    print("still training, in lap", lap)

# %% [markdown] exercise="doubled_sum" title="sum the doubles" points=2 minutes=1
# Return the sum of the doubles of `xs`.
#
# Hint: what have you just written?
# `double`.


# %% answer="doubled_sum"
def doubled_sum(xs: list[float]) -> float:
    ### BEGIN SOLUTION
    return sum(double(x) for x in xs)
    ### END SOLUTION


# %% check="doubled_sum"
expect("two numbers", doubled_sum([4.0, 1.0]))
### BEGIN HIDDEN TESTS
expect("an unseen list", doubled_sum(list(rng.normal(size=4))))
### END HIDDEN TESTS

# %% mistake="doubled_sum"
"""You leave the first number out."""
swap("in xs", "in xs[1:]")

# %% mistake="doubled_sum"
"""You take the largest."""
swap("return sum(", "return max(")

# %% alternative="doubled_sum"
swap("sum(double(x) for x in xs)", "np.float32(double(sum(xs)))")

# %% [markdown] exercise="coin" title="toss a coin" points=4 minutes=1
# Return 1 with probability `p`, and otherwise 0.
#
# Hint: where does chance come from?
# From `rng`.


# %% answer="coin"
def coin(p: float, rng: np.random.Generator) -> int:
    ### BEGIN SOLUTION
    return int(rng.random() < p)
    ### END SOLUTION


# %% check="coin"
expect.shares("mostly heads", lambda rng: coin(0.9, rng), outcomes=2)
### BEGIN HIDDEN TESTS
expect("unseen certainties", [coin(p, np.random.default_rng(0)) for p in rng.integers(2, size=30)])
### END HIDDEN TESTS

# %% mistake="coin"
"""Your coin favours the other side."""
swap("< p", "> p")

# %% mistake="coin"
"""Your coin is fair."""
swap("< p", "< 0.5")

# %% alternative="coin"
swap("int(rng.random() < p)", "rng.choice(2, p=[1 - p, p])")

# %% [markdown] written="why" title="why double?" points=3
# Say why one might double a number.
#
# ### BEGIN SOLUTION
# The model answer is that more is better.
# ### END SOLUTION
# ### BEGIN MARK SCHEME
# Three points for any reason.
# ### END MARK SCHEME
