format: 1
initial: 'on'
terminal: ['no', lost]
accepting: ['no']
states: ['on', '1', spare, '咖啡 [hot]', 'no', lost]
edges:
- {from: 'on', when: '!a & "wet floor"', to: '1', reward: -0.01, p: 0.3333333333333333}
- {from: 'on', when: '!a & "wet floor"', to: '咖啡 [hot]', p: 0.6666666666666666}
- {from: '1', when: a or b, to: 'no', reward: 1.0e-07}
- {from: '咖啡 [hot]', when: 'true', to: lost}
