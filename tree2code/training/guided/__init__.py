"""The guided search, which finds the best tree for a number of rules.

CART takes the split that looks best now, judged on outcomes that are mostly noise. Searching harder on those outcomes
only fits more noise. So a boosted model, the *teacher*, first gives each row a smooth estimate of its outcome. The
search then looks ahead for the small tree that tells those estimates apart best. The teacher is thrown away: the
result is an ordinary tree, and each leaf has the real rate of its own rows.

    search.py         the entry point, which joins the steps below
    bins.py           puts each input's values into bins
    edges.py          chooses the bins' edges, which are the only thresholds that a split can have
    category_bins.py  chooses the bins of categories
    cuts.py           histograms, and the sums on the left of every possible split
    teacher.py        the boosted model
    goals.py          what the search aims at, and how it scores a whole tree
    nodes.py          a node's candidate splits, and the children that each gives
    look_ahead.py     tries each candidate by finishing the tree after it
    monotone.py       keeps the leaves' rates in the order that directions ask for
    assembling.py     turns the chosen splits into a tree
"""
