# MiniGrid's LavaGap: go to the goal, and keep out of the lava.
format: 1
initial: crossing
terminal: [done, burnt]
accepting: [done]
edges:
  - {from: crossing, when: goal, to: done, reward: 1}
  - {from: crossing, when: lava, to: burnt}
