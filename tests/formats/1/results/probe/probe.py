import lib


def probe():
    return {"y": lib.value()}


def reference():
    return {"y": [1.0, 2.0]}
