"""The limit on how deeply the data in a user's file may be nested."""

MAX_DEPTH = 100
"""Real files stay under 20. From about 250 on, pydantic can no longer write the data out."""
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep, which is the limit"


def is_too_deep(data: object) -> bool:
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        # By identity, because YAML's aliases can name one list millions of times.
        containers = {id(each): each for each in level if isinstance(each, dict | list)}
        if not containers:
            return False
        level = []
        for container in containers.values():
            level += container.values() if isinstance(container, dict) else container
    return True
