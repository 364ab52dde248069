# Fetch the key (k) and take it to the goal (g), past the traps (t). One time in five it jams.
format: 1
initial: start
terminal: [opened, failed]
accepting: [opened]
edges:
  - {from: start, when: k, to: has_key}
  - {from: start, when: t, to: failed}
  - {from: has_key, when: g, to: opened, reward: 1, p: 0.8}
  - {from: has_key, when: g, to: failed, p: 0.2}
  - {from: has_key, when: t, to: failed}
