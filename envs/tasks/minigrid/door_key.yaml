# MiniGrid's DoorKey: take the key, unlock the door, and go to the goal.
# Dropping the key too soon gives its reward back, so that taking it again gains nothing.
format: 1
initial: no_key
terminal: [done]
accepting: [done]
edges:
  - {from: no_key, when: picked_up_key, to: has_key, reward: 0.1}
  - {from: has_key, when: unlocked_door, to: unlocked, reward: 0.4}
  - {from: has_key, when: dropped_key, to: no_key, reward: -0.1}
  - {from: unlocked, when: goal, to: done, reward: 0.5}
