# Visit a, b, c and d in order. The round pays four times in five.
format: 1
initial: start
terminal: [done, failed]
accepting: [done]
edges:
  - {from: start, when: decoration, to: failed}
  - {from: start, when: a, to: seen_a}
  - {from: seen_a, when: decoration, to: failed}
  - {from: seen_a, when: b, to: seen_b}
  - {from: seen_b, when: decoration, to: failed}
  - {from: seen_b, when: c, to: seen_c}
  - {from: seen_c, when: decoration, to: failed}
  - {from: seen_c, when: d, to: done, reward: 1, p: 0.8}
  - {from: seen_c, when: d, to: failed, p: 0.2}
