from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_by_way_of_others():
    """The import linter compares siblings, so it misses a cycle through a package's __init__."""
    graph = grimp.build_graph("thinkaloud", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("thinkaloud.tasks.babyai.levels") < order.index("thinkaloud.tasks")
