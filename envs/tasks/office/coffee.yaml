# Bring coffee to the office. One cup in ten is weak, and earns nothing.
# Figure 1 of Velasquez et al., arXiv 2107.04633.
format: 1
initial: start
terminal: [delivered, failed]
accepting: [delivered]
edges:
  - {from: start, when: decoration, to: failed}
  - {from: start, when: coffee, to: good, p: 0.9}
  - {from: start, when: coffee, to: weak, p: 0.1}
  - {from: good, when: decoration, to: failed}
  - {from: good, when: office, to: delivered, reward: 1}
  - {from: weak, when: decoration, to: failed}
  - {from: weak, when: office, to: failed}
