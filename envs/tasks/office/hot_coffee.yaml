# Delivery ends the episode, and pays only within six steps of the latest coffee.
# In hot_N, N steps are left.
format: 1
initial: start
terminal: [delivered, failed]
accepting: [delivered]
edges:
  - {from: start, when: decoration, to: failed}
  - {from: start, when: coffee, to: hot_6}
  - {from: hot_6, when: decoration, to: failed}
  - {from: hot_6, when: office, to: delivered, reward: 1}
  - {from: hot_6, when: coffee, to: hot_6}
  - {from: hot_6, when: "true", to: hot_5}
  - {from: hot_5, when: decoration, to: failed}
  - {from: hot_5, when: office, to: delivered, reward: 1}
  - {from: hot_5, when: coffee, to: hot_6}
  - {from: hot_5, when: "true", to: hot_4}
  - {from: hot_4, when: decoration, to: failed}
  - {from: hot_4, when: office, to: delivered, reward: 1}
  - {from: hot_4, when: coffee, to: hot_6}
  - {from: hot_4, when: "true", to: hot_3}
  - {from: hot_3, when: decoration, to: failed}
  - {from: hot_3, when: office, to: delivered, reward: 1}
  - {from: hot_3, when: coffee, to: hot_6}
  - {from: hot_3, when: "true", to: hot_2}
  - {from: hot_2, when: decoration, to: failed}
  - {from: hot_2, when: office, to: delivered, reward: 1}
  - {from: hot_2, when: coffee, to: hot_6}
  - {from: hot_2, when: "true", to: hot_1}
  - {from: hot_1, when: decoration, to: failed}
  - {from: hot_1, when: office, to: delivered, reward: 1}
  - {from: hot_1, when: coffee, to: hot_6}
  - {from: hot_1, when: "true", to: cold}
  - {from: cold, when: decoration, to: failed}
  - {from: cold, when: office, to: failed}
  - {from: cold, when: coffee, to: hot_6}
