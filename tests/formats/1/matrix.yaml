format: 1
axis: ["lib>=1.0"]
with: [dep]
env: {LIB_MODE: plain}
python: ">=3.11"
try: [LIB_SAFE=1]
rtol: 1e-4
stacks:
  mine: {imports: lib, axis: lib}
imports: {lib: lib}
companions: {other: [dep]}
