# MiniGrid's UnlockPickup: take the key, unlock the door, put the key down, and take the box.
# A step back gives its reward back. Opening the box destroys it.
format: 1
initial: no_key
terminal: [done, failed]
accepting: [done]
edges:
  - {from: no_key, when: picked_up_key, to: has_key, reward: 0.1}
  - {from: has_key, when: unlocked_door, to: unlocked, reward: 0.3}
  - {from: has_key, when: dropped_key, to: no_key, reward: -0.1}
  - {from: unlocked, when: dropped_key, to: hands_free, reward: 0.1}
  - {from: unlocked, when: opened_box, to: failed}
  - {from: hands_free, when: picked_up_box, to: done, reward: 0.5}
  - {from: hands_free, when: picked_up_key, to: unlocked, reward: -0.1}
  - {from: hands_free, when: opened_box, to: failed}
