"""Any program gives the same output through both modes."""

import random

from tests.modes.driving import Driver

TEXTS = [
    ">>> ",
    "... ",
    "a\tb",
    "日本語",
    "$HOME `id`",
    "EOF",
    'it\'s "so"',
    "\\",
    "line\nbreak",
    "",
    "x" * 5000,
]


def statement(rng, depth):
    text = repr(rng.choice(TEXTS))
    simple = [
        f"print({text})",
        f"print({text}, file=sys.stderr)",
        f"print({text}, end='')",
        f"n = n * 3 + {rng.randrange(9)}",
        "print(n)",
        f"print(await page.evaluate('x => x', {text}))",
        "await asyncio.sleep(0)",
        f"print([\n{text},\n\n  n])",
        "pass  # a comment (",
        "print('''one\n\n  two''')",
    ]
    if depth > 1 or rng.random() < 0.6:
        return [rng.choice(simple)]
    head = rng.choice(["for i in range(2):", "if n % 2:", "with contextlib.suppress(KeyError):"])
    body = [
        line
        for _ in range(rng.randint(1, 3))
        for line in [*statement(rng, depth + 1), *[""] * rng.randrange(2)]
    ]
    margin = rng.choice(["    ", "  "])
    return [head, *(margin + line for line in body)]


def program(rng):
    lines = ["import asyncio, contextlib, sys", "n = 1"]
    lines += [line for _ in range(rng.randint(1, 8)) for line in statement(rng, 0)]
    lines += rng.choice([[], ["n"], ["1 / 0"], ["sys.exit()"], ["def f(:"], [repr(rng.choice(TEXTS))]])
    return rng.choice(["\n", "\r\n"]).join(lines)


def test_generated_programs_print_the_same_in_both_modes(tmp_path, env):
    rng = random.Random(1)
    with Driver("heredoc", tmp_path, env) as heredoc, Driver("repl", tmp_path, env) as repl:
        for number in range(1, 41):
            code = program(rng)
            once = heredoc.run(code).removesuffix("[exit status 1]")
            typed = repl.run(code).replace(f"<code {number}>", "<code 1>")
            assert typed.removesuffix("\n") == once.removesuffix("\n"), code
