"""Starts a program, and stops it where it reads its options, to print them.

Arguments: a mark to print before the JSON, the program's file, and its module if it has one.
"""
import argparse
import ast
import builtins
import json
import os
import runpy
import sys
import traceback

mark, file, module = (sys.argv[1:] + [""])[:3]
with open(file, "rb") as f:
    tree = ast.parse(f.read(), file)
calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
options, words = {}, []


def add(name, style, default=None, kind=None, choices=None, required=False, flag=""):
    kinds = {bool: "bool", int: "int", float: "float", str: "text"}
    if kind is None and default is not None:
        kind = next((k for k in kinds if isinstance(default, k)), list)
    if isinstance(default, os.PathLike):
        default, kind = os.fspath(default), str
    options.setdefault(name, {
        "name": name, "style": style, "flag": flag, "required": required,
        "type": kinds.get(kind, "other" if kind else ""),
        "default": str(default) if isinstance(default, tuple(kinds)) else None,
        "choices": [str(c) for c, _ in zip(choices or [], range(100)) if c is not None],
    })


def finish():
    text = json.dumps({"options": list(options.values()), "words": words})
    print("\n" + mark + text, file=sys.__stdout__, flush=True)
    os._exit(0)


def add_flag(flags, name, switch, **facts):
    long = [flag for flag in flags if flag.startswith("--")]
    if switch and long:
        add(long[0][2:], "switch", False)
    elif long:
        add(long[0][2:], "flag", **facts)
    elif flags and not switch:
        add(name, "short", flag=flags[0], **facts)
    elif not flags:
        add(name, "position", **facts)


def add_parser(parser):
    exclusive = [a for group in parser._mutually_exclusive_groups for a in group._group_actions[1:]]
    for a in parser._actions:
        if isinstance(a, argparse._SubParsersAction) and a.choices:
            for name in list(options):  # they would have to come before the subcommand
                del options[name]
            words.append("train" if "train" in a.choices else next(iter(a.choices)))
            return add_parser(a.choices[words[-1]])
        several = a.nargs not in (None, "?", 0, 1)
        if a.default == argparse.SUPPRESS and a.nargs == 0 or a in exclusive or several and not (a.required and a.nargs == "+"):
            continue
        flags, default = a.option_strings, None if a.default == argparse.SUPPRESS else a.default
        if type(a).__name__ == "BooleanOptionalAction" and default:
            flags = flags[-1:]
        kind = a.type if a.type in (int, float) else None
        choices = ["True", ""] if a.type is bool else a.choices  # bool("False") is true
        add_flag(flags, a.dest, a.nargs == 0, default=default, kind=kind, choices=choices, required=a.required)


def add_tree(config, style, prefix=""):
    for key, value in config.items():
        if isinstance(value, dict):
            add_tree(value, style, prefix + str(key) + ".")
        elif value == "???":
            add(prefix + str(key), style, required=True)
        elif not str(key).startswith("_") and "$" + "{" not in str(value):
            add(prefix + str(key), style, value)


def run_hydra(self, config_name, overrides, **_):
    from hydra.types import RunMode
    from omegaconf import OmegaConf

    config = OmegaConf.to_container(self.compose_config(config_name=config_name, overrides=overrides, run_mode=RunMode.RUN))
    for group, choice in config.pop("hydra", {}).get("runtime", {}).get("choices", {}).items():
        if not group.startswith("hydra/") and "@" not in group:
            add(group, "hydra", choice, choices=self.config_loader.get_group_options(group))
    add_tree(config, "hydra")
    finish()


def parse_known_args(parser, *args, real=argparse.ArgumentParser.parse_known_args, **kwargs):
    if "--hydra-help" in parser._option_string_actions:
        sys.modules["hydra._internal.hydra"].Hydra.run = run_hydra
    else:
        add_parser(parser)
        if parser.add_help:  # one without help only looks ahead, for a config file
            finish()
    return real(parser, *args, **kwargs)


def run_click(command, *_, **__):
    while getattr(command, "commands", None):
        words.append("train" if "train" in command.commands else next(iter(command.commands)))
        command = command.commands[words[-1]]
    for p in command.params:
        if p.expose_value and p.nargs == 1:
            flags = p.opts if p.param_type_name == "option" else []
            default = p.default if isinstance(p.default, (bool, int, float, str)) else None
            add_flag(p.secondary_opts if default and p.secondary_opts else flags, p.name, getattr(p, "is_flag", False),
                     default=default, kind={"integer": int, "float": float}.get(p.type.name),
                     choices=getattr(p.type, "choices", None), required=p.required)
    finish()


def init_wandb(*_, config=None, **__):
    if isinstance(config, dict):
        add_tree({k: v for k, v in config.items() if not isinstance(v, dict)}, "wandb")
    read_source()
    finish()


def literal(node):
    if isinstance(node, ast.Name):
        return {"int": int, "float": float, "bool": bool}.get(node.id)
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, SyntaxError):
        return None


def calls_of(*names):
    return [c for c in calls if getattr(c.func, "attr", getattr(c.func, "id", "")) in names]


def keys_read(is_source):
    """Yields the name, the default and the conversion of each source.name, source["name"] and source.get("name", default)."""
    converted = {c.args[0]: literal(c.func) for c in calls if c.args and isinstance(c.func, ast.Name)}
    methods = {c.func for c in calls}
    for node in sorted(ast.walk(tree), key=lambda n: (getattr(n, "lineno", 0), getattr(n, "col_offset", 0))):
        if isinstance(node, ast.Call) and node.args and (
                getattr(node.func, "attr", "") == "get" and is_source(node.func.value) or is_source(node.func)):
            name, default = literal(node.args[0]), literal(node.args[1]) if len(node.args) > 1 else None
        elif isinstance(getattr(node, "ctx", None), ast.Load) and is_source(getattr(node, "value", None)) and node not in methods:
            name, default = node.attr if isinstance(node, ast.Attribute) else literal(node.slice), None
        else:
            continue
        if isinstance(name, str):
            yield name, default, converted.get(node), not isinstance(node, ast.Call)


def read_source():
    """Finds what can be seen without running the program."""
    parser = argparse.ArgumentParser(conflict_handler="resolve")
    for call in calls_of("add_argument"):
        try:
            parser.add_argument(*map(literal, call.args), **{k.arg: literal(k.value) for k in call.keywords if k.arg != "help"})
        except (TypeError, ValueError, AttributeError):
            pass
    add_parser(parser)
    if uses_wandb and not calls_of("add_argument"):
        def is_config(node):
            return getattr(node, "attr", "") == "config" and getattr(node.value, "id", "") in runs or getattr(node, "id", "") in aliases

        bound = [(t, n.value) for n in ast.walk(tree) if isinstance(n, ast.Assign) for t in n.targets]
        bound += [(n.optional_vars, n.context_expr) for n in ast.walk(tree) if isinstance(n, ast.withitem)]
        runs = {"wandb"} | {t.id for t, value in bound if isinstance(t, ast.Name) and value in calls_of("init")}
        aliases = {t.id for t, value in bound if isinstance(t, ast.Name) and getattr(value, "attr", "") == "config"}
        for name, default, kind, required in keys_read(lambda n: is_config(n) or getattr(n, "attr", "") == "config" and n.value in calls_of("init")):
            add(name, "wandb", default, kind, required=required)
    if not options:
        for name, default, kind, required in keys_read(lambda n: getattr(n, "attr", getattr(n, "id", "")) in ("environ", "getenv")):
            if kind in (int, float) or default is not None:
                add(name, "env", default, kind, required=required)


def import_and_patch(name, *args, real=builtins.__import__, **kwargs):
    found = real(name, *args, **kwargs)
    if name == "click" and hasattr(found, "Command"):
        found.Command.main = run_click
    elif name == "wandb" and hasattr(found, "init") and not calls_of("parse_args", "parse_known_args"):
        found.init = init_wandb
    return found


uses_wandb = any(getattr(node, "id", "") == "wandb" for node in ast.walk(tree))
argparse.ArgumentParser.parse_known_args = parse_known_args
builtins.__import__ = import_and_patch
sys.argv = [file]
try:
    if module:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.abspath(file))
        runpy.run_path(os.path.abspath(file), run_name="__main__")
except BaseException:
    traceback.print_exc()
    read_source()
    if not options:
        sys.exit(1)
read_source()
finish()
