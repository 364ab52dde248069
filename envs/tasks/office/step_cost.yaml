# The coffee task, in which every step without a label costs 0.01.
format: 1
initial: start
terminal: [delivered, failed]
accepting: [delivered]
edges:
  - {from: start, when: decoration, to: failed}
  - {from: start, when: coffee, to: good, p: 0.9}
  - {from: start, when: coffee, to: weak, p: 0.1}
  - {from: start, when: not (a or b or c or d or mail or office), to: start, reward: -0.01}
  - {from: good, when: decoration, to: failed}
  - {from: good, when: office, to: delivered, reward: 1}
  - {from: good, when: not (a or b or c or d or mail or coffee), to: good, reward: -0.01}
  - {from: weak, when: decoration, to: failed}
  - {from: weak, when: office, to: failed}
  - {from: weak, when: not (a or b or c or d or mail or coffee), to: weak, reward: -0.01}
