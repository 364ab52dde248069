# Reach the goal, off the kerb and out of work zones. At a red light, stay until it is green.
# A step costs 0.01 cruising, 0.03 overtaking and 0.005 waiting. Success adds 1 and the trap
# takes 5, so any success within 200 steps beats the trap.
format: 1
initial: cruising
states: [cruising, overtaking, waiting, done, trap]
terminal: [done, trap]
accepting: [done]
edges:
  - {from: cruising, when: obstacle or work_zone, to: trap, reward: -5.01}
  - {from: cruising, when: goal, to: done, reward: 0.99}
  - {from: cruising, when: red, to: waiting, reward: -0.01}
  - {from: cruising, when: left_lane, to: overtaking, reward: -0.01}
  - {from: cruising, when: true, to: cruising, reward: -0.01}
  - {from: overtaking, when: obstacle or work_zone, to: trap, reward: -5.03}
  - {from: overtaking, when: goal, to: done, reward: 0.97}
  - {from: overtaking, when: red, to: waiting, reward: -0.03}
  - {from: overtaking, when: left_lane, to: overtaking, reward: -0.03}
  - {from: overtaking, when: true, to: cruising, reward: -0.03}
  - {from: waiting, when: red, to: waiting, reward: -0.005}
  - {from: waiting, when: green, to: cruising, reward: -0.005}
  - {from: waiting, when: true, to: trap, reward: -5.005}
