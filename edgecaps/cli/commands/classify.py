"""edgecaps classify"""

from pathlib import Path
from typing import Annotated

import typer

from edgecaps.cli import options
from edgecaps.cli.terminal import complain, say, say_json
from edgecaps.core.errors import InputError


def classify(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Images of one sign each, or folders of them.")
    ],
    as_json: options.Json = False,
    threshold: options.Threshold = None,
    model: options.Model = None,
    backend: options.Backend = "auto",
    precision: options.Precision = "auto",
    threads: options.Threads = None,
) -> None:
    """Classify image files."""
    options.limit_threads(threads)
    from edgecaps.evaluation.crops import classify_files
    from edgecaps.runtime import Classifier
    from edgecaps.runtime.sources.choice import images_in

    failed, files = False, []
    for path in paths:
        try:
            files += images_in(path) if path.is_dir() else [path]
        except InputError as error:
            failed = True
            complain(str(error))
    with Classifier.load(model, backend=backend, precision=precision, threads=threads) as classifier:
        classifier.use_threshold(threshold)
        for path, result in zip(files, classify_files(classifier, files), strict=True):
            if isinstance(result, InputError):
                failed = True
                complain(str(result))
            elif as_json:
                say_json({"path": str(path), **result.as_json()})
            else:
                say(f"{path}: {result.label} ({result.score:.2f})")
    raise typer.Exit(int(failed))
