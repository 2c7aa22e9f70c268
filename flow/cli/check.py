from flow.cli.arguments import Assignments, Inputs, Nodes, Outputs, SpecFile, load


def check(
    spec: SpecFile, assignments: Assignments = None, inputs: Inputs = None, nodes: Nodes = None, outputs: Outputs = None
) -> None:
    """Report every mistake in a spec, without running it."""
    from flow.spec.compile import compile_spec

    loaded = load(spec, assignments, inputs, nodes, outputs)
    compile_spec(loaded)
    count = len(loaded.operators)
    print(f"{spec}: no mistakes in {count} operator{'s' * (count != 1)}")
