# Fetch coffee and mail in any order, then go to the office, which pays nine times in ten.
format: 1
initial: start
terminal: [delivered, failed]
accepting: [delivered]
edges:
  - {from: start, when: decoration, to: failed}
  - {from: start, when: coffee, to: has_coffee}
  - {from: start, when: mail, to: has_mail}
  - {from: has_coffee, when: decoration, to: failed}
  - {from: has_coffee, when: mail, to: has_both}
  - {from: has_mail, when: decoration, to: failed}
  - {from: has_mail, when: coffee, to: has_both}
  - {from: has_both, when: decoration, to: failed}
  - {from: has_both, when: office, to: delivered, reward: 1, p: 0.9}
  - {from: has_both, when: office, to: failed, p: 0.1}
