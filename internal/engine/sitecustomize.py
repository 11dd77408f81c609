"""Makes a trial import its own copy of the bundle where an editable install points at the staged folder.

Python runs this file at start-up, after the .pth files, because its folder is on PYTHONPATH.
"""
import os
import sys

SOURCE = os.environ["GLADOS_SOURCE"]
TRIAL = os.environ["GLADOS_TRIAL"]
# These lie in the staged folder but are no part of the bundle, such as a virtual environment.
UNCHANGED = os.environ["GLADOS_UNCHANGED"].splitlines()


def within(path, folder):
    return (path + "/").startswith(folder + "/")


def frozen(path):
    if not isinstance(path, str) or not os.path.isabs(path):
        return path
    real = os.path.realpath(path)
    if not within(real, SOURCE) or any(within(real, folder) for folder in UNCHANGED):
        return path
    return TRIAL + real[len(SOURCE):]


class FrozenFinder:
    """Asks the other finders, and redirects whatever they find in the staged folder."""

    def __init__(self):
        self.asking = set()  # another finder may ask all the others in the same way

    def find_spec(self, name, path=None, target=None):
        if name in self.asking:
            return None
        self.asking.add(name)
        try:
            path = path and [frozen(folder) for folder in path]
            specs = (f.find_spec(name, path, target) for f in sys.meta_path if hasattr(f, "find_spec"))
            spec = next(filter(None, specs), None)
        finally:
            self.asking.discard(name)
        if spec is None or frozen(spec.origin) == spec.origin:
            return spec
        if not os.path.exists(frozen(spec.origin)):
            raise ModuleNotFoundError("%s is not in the staged revision; stage the folder again" % spec.origin, name=name)
        from importlib.util import spec_from_file_location
        return spec_from_file_location(name, frozen(spec.origin))


sys.path[:] = [frozen(folder) for folder in sys.path if folder != os.path.dirname(__file__)]
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):  # setuptools's finder, which would miss a package that has moved since
        for package, folder in getattr(module, "MAPPING", {}).items():
            module.MAPPING[package] = frozen(folder)
        for folders in getattr(module, "NAMESPACES", {}).values():
            folders[:] = map(frozen, folders)
sys.meta_path.insert(0, FrozenFinder())

# The installation may have a sitecustomize of its own, which this one hid.
this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = this
