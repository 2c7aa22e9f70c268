"""From a path to a spec, in whichever language the file is written."""

from collections.abc import Sequence
from pathlib import Path

from flow.errors import Place, Problem, SpecError
from flow.registry import registered
from flow.spec.spec import Bindings, Spec
from flow.spec.toml import expand_environment, override, parse_spec
from flow.text import read_text

MAX_SPEC_BYTES = 4_000_000


def load_spec(path: Path, assignments: Sequence[str] = (), bindings: Bindings | None = None) -> Spec:
    """A language registers `load(text, path, bindings) -> Spec` under "flow.languages", by its files' extension."""
    place = Place(str(path))
    try:
        if path.stat().st_size > MAX_SPEC_BYTES:
            raise SpecError(Problem(place, "a spec may have 4MB at most; put long lists of seeds in a file"))
        text = read_text(path)
    except OSError as error:
        raise SpecError(Problem(place, f"cannot read the spec: {error.strerror}")) from None
    if language := registered("languages").get(path.suffix.lower().removeprefix(".")):
        spec: Spec = language.load()(text, path, bindings or Bindings())
        override(spec, assignments)
        return spec
    if bindings and bindings != Bindings():
        raise SpecError(Problem(place, "--input, --nodes and --output are for programs; a spec uses read and write"))
    spec = parse_spec(text, path)
    override(spec, assignments)
    expand_environment(spec)
    return spec
