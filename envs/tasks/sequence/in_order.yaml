# Visit a, b, c and d in that order, and touch no obstacle.
# Every step costs 0.01; success adds 1 and the trap takes 1, so any success beats the trap.
format: 1
initial: seek_a
states: [seek_a, seek_b, seek_c, seek_d, done, trap]
terminal: [done, trap]
accepting: [done]
edges:
  - {from: seek_a, when: obstacle, to: trap, reward: -1.01}
  - {from: seek_a, when: a, to: seek_b, reward: -0.01}
  - {from: seek_a, when: true, to: seek_a, reward: -0.01}
  - {from: seek_b, when: obstacle, to: trap, reward: -1.01}
  - {from: seek_b, when: b, to: seek_c, reward: -0.01}
  - {from: seek_b, when: true, to: seek_b, reward: -0.01}
  - {from: seek_c, when: obstacle, to: trap, reward: -1.01}
  - {from: seek_c, when: c, to: seek_d, reward: -0.01}
  - {from: seek_c, when: true, to: seek_c, reward: -0.01}
  - {from: seek_d, when: obstacle, to: trap, reward: -1.01}
  - {from: seek_d, when: d, to: done, reward: 0.99}
  - {from: seek_d, when: true, to: seek_d, reward: -0.01}
