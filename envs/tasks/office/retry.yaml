# Three deliveries in ten are sent back. A second cup is always taken, at half the pay.
format: 1
initial: start
terminal: [delivered, failed]
accepting: [delivered]
edges:
  - {from: start, when: decoration, to: failed}
  - {from: start, when: coffee, to: first_cup}
  - {from: first_cup, when: decoration, to: failed}
  - {from: first_cup, when: office, to: delivered, reward: 1, p: 0.7}
  - {from: first_cup, when: office, to: sent_back, p: 0.3}
  - {from: sent_back, when: decoration, to: failed}
  - {from: sent_back, when: coffee, to: second_cup}
  - {from: second_cup, when: decoration, to: failed}
  - {from: second_cup, when: office, to: delivered, reward: 0.5}
