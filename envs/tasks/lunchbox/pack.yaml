# Pack the sandwich or the burger, then the banana, and touch no obstacle.
# Every step costs 0.01; success adds 1 and the trap takes 1, so any success beats the trap.
format: 1
initial: get_main
states: [get_main, pack_main, get_banana, pack_banana, done, trap]
terminal: [done, trap]
accepting: [done]
edges:
  - {from: get_main, when: obstacle, to: trap, reward: -1.01}
  - {from: get_main, when: sandwich, to: pack_main, reward: -0.01}
  - {from: get_main, when: burger, to: pack_main, reward: -0.01}
  - {from: get_main, when: true, to: get_main, reward: -0.01}
  - {from: pack_main, when: obstacle, to: trap, reward: -1.01}
  - {from: pack_main, when: lunchbox, to: get_banana, reward: -0.01}
  - {from: pack_main, when: true, to: pack_main, reward: -0.01}
  - {from: get_banana, when: obstacle, to: trap, reward: -1.01}
  - {from: get_banana, when: banana, to: pack_banana, reward: -0.01}
  - {from: get_banana, when: true, to: get_banana, reward: -0.01}
  - {from: pack_banana, when: obstacle, to: trap, reward: -1.01}
  - {from: pack_banana, when: lunchbox, to: done, reward: 0.99}
  - {from: pack_banana, when: true, to: pack_banana, reward: -0.01}
